#ifndef DEVBROKER_BACKENDS_CPU_QUEUE_H_
#define DEVBROKER_BACKENDS_CPU_QUEUE_H_

#include <memory>

#include "backends/cpu/affinity.h"
#include "backends/hal/queue.h"

namespace devbroker::cpu {

// A queue that runs on `cpus`. Each call does its work before it returns, and the calling thread
// takes part: from its first work it stays pinned to `cpus`, until it uses another queue or
// destroys this one.
std::unique_ptr<hal::Queue> MakeQueue(CpuList cpus);

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_QUEUE_H_
