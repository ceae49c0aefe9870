#ifndef DEVBROKER_BACKENDS_CUDA_QUEUE_H_
#define DEVBROKER_BACKENDS_CUDA_QUEUE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "backends/cuda/gpu.h"
#include "backends/cuda/handle.h"
#include "backends/hal/queue.h"

namespace devbroker::cuda {

// Makes a queue that runs its work on `stream`. The primary context must be current.
absl::StatusOr<std::unique_ptr<hal::Queue>> MakeQueue(Gpu& gpu, Stream stream);

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_QUEUE_H_
