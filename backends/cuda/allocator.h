#ifndef DEVBROKER_BACKENDS_CUDA_ALLOCATOR_H_
#define DEVBROKER_BACKENDS_CUDA_ALLOCATOR_H_

#include <cuda.h>

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "backends/cuda/handle.h"
#include "backends/cuda/primary_context.h"
#include "backends/hal/buffer.h"

namespace devbroker::cuda {

// Allocates a device's memory. cuMemFree waits for the work of every partition, so where the device
// can, this uses stream-ordered allocation on a stream that runs nothing else. Freed memory goes
// straight back to the device. Thread-safe.
class Allocator {
 public:
  // `context` is current, and outlives the result.
  static absl::StatusOr<std::unique_ptr<Allocator>> Create(CUdevice device,
                                                           const PrimaryContext& context);

  // The buffer must not outlive the allocator.
  absl::StatusOr<std::unique_ptr<hal::Buffer>> Allocate(uint64_t bytes) const;

  // Where a buffer that Allocate() gave starts.
  static CUdeviceptr StartOf(const hal::Buffer& buffer);

 private:
  class DeviceBuffer;

  explicit Allocator(const PrimaryContext& context) : context_(context) {}

  void Free(CUdeviceptr start) const;

  const PrimaryContext& context_;
  Stream stream_;  // Null if the device has no stream-ordered allocation.
};

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_ALLOCATOR_H_
