#ifndef DEVBROKER_BACKENDS_CPU_CONTEXT_H_
#define DEVBROKER_BACKENDS_CPU_CONTEXT_H_

#include <memory>
#include <vector>

#include "backends/cpu/affinity.h"
#include "backends/hal/context.h"

namespace devbroker::cpu {

// A context with a member for each list of CPUs.
std::unique_ptr<hal::Context> MakeContext(std::vector<CpuList> members);

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_CONTEXT_H_
