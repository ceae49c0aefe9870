#ifndef DEVBROKER_BACKENDS_HOST_MEMORY_POOL_H_
#define DEVBROKER_BACKENDS_HOST_MEMORY_POOL_H_

#include <cstdint>
#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "backends/hal/context.h"
#include "base/mutex.h"

namespace devbroker::host {

// What a context may hold beyond its budget, so that even the smallest budget can run a job. It
// comes out of the device's reserve.
inline constexpr uint64_t kWorkingAllowance = uint64_t{1} << 20;

// One context's device memory. It keeps freed blocks for reuse, since allocating is slow and can
// wait for a neighbour's kernels, and holds the blocks in use and the idle ones together within a
// limit. A block is cleared before it goes back to the device. Thread-safe.
class MemoryPool {
 public:
  struct GiveBack {
    MemoryPool* pool;
    void operator()(hal::Buffer* buffer) const;
  };
  // Returns to the pool when destroyed, which must be before the pool is.
  using Block = std::unique_ptr<hal::Buffer, GiveBack>;

  explicit MemoryPool(hal::Context& context) : context_(context) {}

  hal::Context& context() const { return context_; }

  void SetBudget(uint64_t bytes);

  // The largest block that Take() would give.
  uint64_t available() const;

  // An idle block of `bytes` to `max_bytes`, or null.
  Block TakeIdle(uint64_t bytes, uint64_t max_bytes);

  // A block of `bytes` > 0, or an idle one of up to `max_bytes`. OVER_BUDGET if there is no room.
  // May clear blocks on `queue`, and finish it.
  absl::StatusOr<Block> Take(uint64_t bytes, uint64_t max_bytes, hal::Queue& queue);

  // Gives idle blocks back to the device until at most `keep_bytes` of them are left.
  absl::Status Trim(uint64_t keep_bytes, hal::Queue& queue);

 private:
  hal::Context& context_;
  mutable Mutex mutex_;
  uint64_t limit_ ABSL_GUARDED_BY(mutex_) = kWorkingAllowance;
  uint64_t used_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t idle_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::multimap<uint64_t, std::unique_ptr<hal::Buffer>> idle_ ABSL_GUARDED_BY(mutex_);  // By size.
};

}  // namespace devbroker::host

#endif  // DEVBROKER_BACKENDS_HOST_MEMORY_POOL_H_
