#include "backends/host/memory_pool.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"

namespace devbroker::host {
namespace {

// Results of ever new sizes would otherwise fill the whole budget with blocks that nothing reuses.
constexpr size_t kMaxIdleBlocks = 64;

}  // namespace

void MemoryPool::GiveBack::operator()(hal::Buffer* buffer) const {
  const MutexLock lock(pool->mutex_);
  pool->used_bytes_ -= buffer->size();
  pool->idle_bytes_ += buffer->size();
  pool->idle_.emplace(buffer->size(), buffer);
}

void MemoryPool::SetBudget(uint64_t bytes) {
  const MutexLock lock(mutex_);
  limit_ = bytes + kWorkingAllowance;
}

uint64_t MemoryPool::available() const {
  const MutexLock lock(mutex_);
  return limit_ - std::min(limit_, used_bytes_);
}

MemoryPool::Block MemoryPool::TakeIdle(uint64_t bytes, uint64_t max_bytes) {
  const MutexLock lock(mutex_);
  const auto fit = idle_.lower_bound(bytes);
  if (fit == idle_.end() || fit->first > max_bytes || used_bytes_ + fit->first > limit_)
    return nullptr;
  used_bytes_ += fit->first;
  idle_bytes_ -= fit->first;
  return Block(idle_.extract(fit).mapped().release(), {this});
}

absl::StatusOr<MemoryPool::Block> MemoryPool::Take(uint64_t bytes, uint64_t max_bytes,
                                                   hal::Queue& queue) {
  if (Block idle = TakeIdle(bytes, max_bytes)) return idle;
  uint64_t keep_bytes = 0;
  {
    const MutexLock lock(mutex_);
    const uint64_t room = limit_ - std::min(limit_, used_bytes_);
    if (bytes > room) {
      return WithDetail(Error(reason::kOverBudget, "the job needs ", FormatBytes(bytes),
                              " more of device memory, and its budget has ", FormatBytes(room),
                              " free; delete a buffer, or lease more memory"),
                        "needed_bytes", bytes);
    }
    used_bytes_ += bytes;
    keep_bytes = std::min(room - bytes, idle_.size() < kMaxIdleBlocks ? room : idle_bytes_ / 2);
  }
  absl::Cleanup unreserve = [&] {
    const MutexLock lock(mutex_);
    used_bytes_ -= bytes;
  };
  RETURN_IF_ERROR(Trim(keep_bytes, queue));
  ASSIGN_OR_RETURN(std::unique_ptr<hal::Buffer> buffer, context_.Allocate(bytes));
  std::move(unreserve).Cancel();
  return Block(buffer.release(), {this});
}

absl::Status MemoryPool::Trim(uint64_t keep_bytes, hal::Queue& queue) {
  std::vector<std::unique_ptr<hal::Buffer>> leaving;
  {
    const MutexLock lock(mutex_);
    while (idle_bytes_ > keep_bytes) {
      // The smallest block that is enough by itself, else the largest.
      auto block = idle_.lower_bound(idle_bytes_ - keep_bytes);
      if (block == idle_.end()) --block;
      idle_bytes_ -= block->first;
      leaving.push_back(std::move(idle_.extract(block).mapped()));
    }
  }
  if (leaving.empty()) return absl::OkStatus();
  absl::Status status;
  for (const auto& buffer : leaving) status.Update(queue.Clear(*buffer));
  status.Update(queue.Finish().status());
  return status;
}

}  // namespace devbroker::host
