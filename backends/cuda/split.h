#ifndef DEVBROKER_BACKENDS_CUDA_SPLIT_H_
#define DEVBROKER_BACKENDS_CUDA_SPLIT_H_

#include <cuda.h>

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "backends/cuda/handle.h"
#include "backends/hal/device_info.h"

namespace devbroker::cuda {

// Some of a device's SMs. It must outlive its streams. Thread-safe.
class Partition {
 public:
  virtual ~Partition() = default;

  // Makes a stream whose kernels run only on those SMs.
  virtual absl::StatusOr<Stream> CreateStream() const = 0;
};

// A device's SMs, divided into units. Two splits of a device can overlap, so all its partitions
// must come from the same one. Thread-safe.
class Split {
 public:
  // Divides the device as finely as green contexts allow; where the toolkit, the installed driver
  // or the device lacks them, into one unit. Needs no context.
  static absl::StatusOr<std::unique_ptr<Split>> Create(CUdevice device);

  virtual ~Split() = default;

  virtual size_t units() const = 0;

  // A partition of every unit also has the SMs that the split left over.
  virtual absl::StatusOr<std::unique_ptr<Partition>> CreatePartition(
      const hal::UnitSet& units) const = 0;
};

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_SPLIT_H_
