#include "backends/cuda/pinned_pool.h"

#include "backends/cuda/errors.h"
#include "base/status_macros.h"

namespace devbroker::cuda {

void PinnedPool::GiveBack::operator()(std::byte* block) const {
  const MutexLock lock(pool->mutex_);
  pool->idle_.emplace_back(block);
}

absl::StatusOr<PinnedPool::Block> PinnedPool::Borrow() {
  {
    const MutexLock lock(mutex_);
    if (!idle_.empty()) {
      Block block(idle_.back().release(), GiveBack{this});
      idle_.pop_back();
      return block;
    }
  }
  void* memory = nullptr;
  RETURN_IF_ERROR(Check(cuMemHostAlloc(&memory, block_bytes_, CU_MEMHOSTALLOC_DEVICEMAP),
                        "allocate page-locked host memory"));
  return Block(static_cast<std::byte*>(memory), GiveBack{this});
}

}  // namespace devbroker::cuda
