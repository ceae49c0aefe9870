#ifndef DEVBROKER_BACKENDS_CUDA_PINNED_POOL_H_
#define DEVBROKER_BACKENDS_CUDA_PINNED_POOL_H_

#include <cuda.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/cuda/handle.h"
#include "base/mutex.h"

namespace devbroker::cuda {

// Lends blocks of page-locked host memory that the device can address. Freeing such memory waits
// for the work of every partition, so blocks are kept until the device closes. Thread-safe.
class PinnedPool {
 public:
  struct GiveBack {
    void operator()(std::byte* block) const;
    PinnedPool* pool;
  };
  using Block = std::unique_ptr<std::byte, GiveBack>;

  explicit PinnedPool(size_t block_bytes) : block_bytes_(block_bytes) {}

  size_t block_bytes() const { return block_bytes_; }

  // Needs a current context. The block holds whatever its last borrower left.
  absl::StatusOr<Block> Borrow();

 private:
  const size_t block_bytes_;
  Mutex mutex_;
  std::vector<Handle<std::byte*, cuMemFreeHost>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_PINNED_POOL_H_
