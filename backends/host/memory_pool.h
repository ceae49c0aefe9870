#ifndef DEVBROKER_BACKENDS_HOST_MEMORY_POOL_H_
#define DEVBROKER_BACKENDS_HOST_MEMORY_POOL_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "backends/hal/context.h"
#include "backends/host/budget_group.h"
#include "base/mutex.h"

namespace devbroker::host {

// One context's device memory. It keeps freed blocks for reuse, since allocating is slow and can
// wait for a neighbour's kernels. It allocates only when its idle blocks and all that its group has
// in use fit in the budget and the allowances. A block is cleared before it goes back to the
// device. Thread-safe.
class MemoryPool {
 public:
  struct GiveBack {
    MemoryPool* pool;
    BudgetGroup::Claim* claim;  // Null for a block that is kept.
    void operator()(hal::Buffer* buffer) const;
  };
  // Returns to the pool when destroyed, which must be after its last work has finished, and before
  // the pool is destroyed.
  using Block = std::unique_ptr<hal::Buffer, GiveBack>;

  // One request's dealings with the pool, on its member's thread. It must outlive the blocks that
  // it gives, unless they are kept.
  class Account {
   public:
    // The pool may clear blocks on `queue`, and finish it.
    Account(MemoryPool& pool, hal::Queue& queue) : pool_(pool), queue_(queue) {}
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account() { pool_.group_->End(claim_); }

    // The largest block that there is room for. Another member may take the room at any moment.
    uint64_t available() const { return pool_.group_->RoomFor(claim_); }

    // A block of `bytes` > 0, or an idle one of up to `max_bytes`. May wait for the group's other
    // requests. OVER_BUDGET if there is no room, or if gave_way().
    absl::StatusOr<Block> Take(uint64_t bytes, uint64_t max_bytes) {
      return TakeAtLeast(bytes, bytes, max_bytes);
    }
    // The same, but rather than wait or fail it gives a smaller block, down to `min_bytes`.
    absl::StatusOr<Block> TakeAtLeast(uint64_t min_bytes, uint64_t bytes, uint64_t max_bytes);

    // Only an idle block, or null. It never waits.
    Block TakeIdle(uint64_t bytes, uint64_t max_bytes);

    // Makes one of this account's blocks a buffer, which outlasts the request.
    void Keep(Block& block);

    // Whether the request must start again with a new account. Its first block never causes this.
    bool gave_way() const { return claim_.gave_way; }
    // The kernels' time that the queue reported when the pool finished it.
    absl::Duration device_time() const { return device_time_; }

   private:
    absl::Status Trim(uint64_t keep_bytes);
    absl::Status MakeRoomOnDevice();

    MemoryPool& pool_;
    hal::Queue& queue_;
    BudgetGroup::Claim claim_;
    absl::Duration device_time_;
  };

  explicit MemoryPool(hal::Context& context, size_t members = 1,
                      std::shared_ptr<BudgetGroup> group = std::make_shared<BudgetGroup>());
  ~MemoryPool() { group_->Leave(holding_); }

  hal::Context& context() const { return context_; }
  const std::shared_ptr<BudgetGroup>& group() const { return group_; }
  uint64_t allowance() const { return holding_.allowance; }

  // Whether the pool has more idle memory than it may in a shared group. Others wait for that
  // memory, so whoever frees a block or adds a pool to the group must see to a Trim(allowance()).
  bool HasSurplus() const { return group_->shared() && idle_bytes() > allowance(); }

  // Gives idle blocks back to the device until at most `keep_bytes` of them are left. If any go, it
  // finishes `queue`, and returns what that returned.
  absl::StatusOr<absl::Duration> Trim(uint64_t keep_bytes, hal::Queue& queue);

 private:
  uint64_t idle_bytes() const;
  bool HasTooManyBlocks() const;

  hal::Context& context_;
  const std::shared_ptr<BudgetGroup> group_;
  BudgetGroup::Holding holding_;
  mutable Mutex mutex_;  // Taken before the group's.
  uint64_t idle_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::multimap<uint64_t, std::unique_ptr<hal::Buffer>> idle_ ABSL_GUARDED_BY(mutex_);  // By size.
};

}  // namespace devbroker::host

#endif  // DEVBROKER_BACKENDS_HOST_MEMORY_POOL_H_
