#include "backends/host/memory_pool.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"

namespace devbroker::host {
namespace {

// Results of ever new sizes would otherwise fill the whole budget with blocks that nothing reuses.
constexpr size_t kMaxIdleBlocks = 64;

}  // namespace

void MemoryPool::GiveBack::operator()(hal::Buffer* buffer) const {
  const MutexLock lock(pool->mutex_);
  pool->group_->Release(claim, &pool->holding_, buffer->size());
  pool->idle_bytes_ += buffer->size();
  pool->idle_.emplace(buffer->size(), buffer);
}

absl::StatusOr<MemoryPool::Block> MemoryPool::Account::TakeAtLeast(uint64_t min_bytes,
                                                                   uint64_t bytes,
                                                                   uint64_t max_bytes) {
  if (Block idle = TakeIdle(bytes, max_bytes)) return idle;
  // This request must not wait for another that waits for what this one has freed.
  if (pool_.HasSurplus()) RETURN_IF_ERROR(Trim(pool_.allowance()));
  ASSIGN_OR_RETURN(const uint64_t size, pool_.group_->Reserve(claim_, min_bytes, bytes));
  absl::Cleanup unreserve = [&] { pool_.group_->Release(&claim_, nullptr, size); };
  RETURN_IF_ERROR(MakeRoomOnDevice());
  ASSIGN_OR_RETURN(std::unique_ptr<hal::Buffer> buffer, pool_.context_.Allocate(size));
  std::move(unreserve).Cancel();
  return Block(buffer.release(), {&pool_, &claim_});
}

void MemoryPool::Account::Keep(Block& block) {
  pool_.group_->Keep(claim_, block->size());
  block.get_deleter().claim = nullptr;
}

MemoryPool::Block MemoryPool::Account::TakeIdle(uint64_t bytes, uint64_t max_bytes) {
  const MutexLock lock(pool_.mutex_);
  const auto fit = pool_.idle_.lower_bound(bytes);
  if (fit == pool_.idle_.end() || fit->first > max_bytes ||
      !pool_.group_->Reuse(claim_, pool_.holding_, fit->first)) {
    return nullptr;
  }
  pool_.idle_bytes_ -= fit->first;
  return Block(pool_.idle_.extract(fit).mapped().release(), {&pool_, &claim_});
}

absl::Status MemoryPool::Account::Trim(uint64_t keep_bytes) {
  ASSIGN_OR_RETURN(const absl::Duration time, pool_.Trim(keep_bytes, queue_));
  device_time_ += time;
  return absl::OkStatus();
}

absl::Status MemoryPool::Account::MakeRoomOnDevice() {
  if (pool_.HasTooManyBlocks()) RETURN_IF_ERROR(Trim(pool_.idle_bytes() / 2));
  while (const uint64_t over = pool_.group_->AwaitDeviceRoom(pool_.holding_)) {
    RETURN_IF_ERROR(Trim(std::max(pool_.idle_bytes(), over) - over));
  }
  return absl::OkStatus();
}

MemoryPool::MemoryPool(hal::Context& context, size_t members, std::shared_ptr<BudgetGroup> group)
    : context_(context),
      group_(std::move(group)),
      holding_{.allowance = members * kWorkingAllowance} {
  group_->Join(holding_);
}

absl::StatusOr<absl::Duration> MemoryPool::Trim(uint64_t keep_bytes, hal::Queue& queue) {
  std::vector<std::unique_ptr<hal::Buffer>> leaving;
  uint64_t leaving_bytes = 0;
  {
    const MutexLock lock(mutex_);
    if (idle_bytes_ <= keep_bytes) return absl::ZeroDuration();
    while (idle_bytes_ > keep_bytes) {
      // The smallest block that is enough by itself, else the largest.
      auto block = idle_.lower_bound(idle_bytes_ - keep_bytes);
      if (block == idle_.end()) --block;
      idle_bytes_ -= block->first;
      leaving_bytes += block->first;
      leaving.push_back(std::move(idle_.extract(block).mapped()));
    }
    group_->StartLeaving(holding_, leaving_bytes);
  }
  absl::Status cleared;
  for (const auto& buffer : leaving) cleared.Update(queue.Clear(*buffer));
  absl::StatusOr<absl::Duration> time = queue.Finish();
  leaving.clear();
  group_->EndLeaving(holding_, leaving_bytes);
  RETURN_IF_ERROR(cleared);
  return time;
}

uint64_t MemoryPool::idle_bytes() const {
  const MutexLock lock(mutex_);
  return idle_bytes_;
}

bool MemoryPool::HasTooManyBlocks() const {
  const MutexLock lock(mutex_);
  return idle_.size() >= kMaxIdleBlocks;
}

}  // namespace devbroker::host
