#ifndef DEVBROKER_BACKENDS_CUDA_DEVICE_H_
#define DEVBROKER_BACKENDS_CUDA_DEVICE_H_

#include <cuda.h>

#include <memory>

#include "absl/status/statusor.h"
#include "backends/hal/device.h"

namespace devbroker::cuda {

// Creates the device's context and loads the kernels, or fails with NO_KERNELS.
absl::StatusOr<std::unique_ptr<hal::Device>> OpenDevice(CUdevice device);

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_DEVICE_H_
