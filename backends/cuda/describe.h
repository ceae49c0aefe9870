#ifndef DEVBROKER_BACKENDS_CUDA_DESCRIBE_H_
#define DEVBROKER_BACKENDS_CUDA_DESCRIBE_H_

#include <cuda.h>

#include <string>

#include "absl/status/statusor.h"
#include "backends/cuda/split.h"
#include "backends/hal/device_info.h"

namespace devbroker::cuda {

// Neither of these needs a context.
absl::StatusOr<std::string> HardwareIdOf(CUdevice device);
absl::StatusOr<hal::DeviceInfo> Describe(CUdevice device, const Split& split);

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_DESCRIBE_H_
