#ifndef DEVBROKER_BACKENDS_CUDA_STAGING_H_
#define DEVBROKER_BACKENDS_CUDA_STAGING_H_

#include <cuda.h>

#include <array>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backends/cuda/handle.h"
#include "backends/cuda/pinned_pool.h"

namespace devbroker::cuda {

// Copies between ordinary host memory and the device through two page-locked blocks, so that the
// processor works on one while the copy engine works on the other. Each is borrowed at first use.
// The stream must be idle when this is destroyed.
class Staging {
 public:
  Staging(PinnedPool& pool, CUstream stream) : pool_(pool), stream_(stream) {}

  // Returns once `from` has been read.
  absl::Status Write(std::span<const std::byte> from, CUdeviceptr to);

  // Returns once `to` is filled.
  absl::Status Read(CUdeviceptr from, std::span<std::byte> to);

 private:
  struct Slot {
    PinnedPool::Block block;
    Event copied;  // Follows the device's last use of the block.
  };

  // The slot that was not used last.
  absl::StatusOr<Slot*> NextSlot();

  PinnedPool& pool_;
  CUstream stream_;
  std::array<Slot, 2> slots_;
  size_t turn_ = 0;
};

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_STAGING_H_
