#ifndef DEVBROKER_SERVER_JOBS_HOST_MEMORY_H_
#define DEVBROKER_SERVER_JOBS_HOST_MEMORY_H_

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/clock/clock.h"
#include "server/drivers/segment.h"
#include "server/inventory/inventory.h"

namespace devbroker::server {

// Half of the machine's memory, or of the CPU device's if that is less, as it is in a cgroup.
uint64_t DefaultHostQuota(const Inventory& inventory);

// The shared memory that tensors pass through, within a quota for each owner. Fresh pages fill many
// times slower than warm ones, so a segment is kept for a few seconds after use, but only for the
// same owner, whose data it still holds, and the same Segment::client(). Thread-safe.
class HostMemory {
 public:
  HostMemory(Clock& clock, uint64_t quota);

  enum class Fit : uint8_t {
    kWhole,   // At least the bytes asked for, or LIMIT_EXCEEDED past a quota or a limit.
    kWindow,  // Fewer if the quota is tight, but a multiple of 64 KiB, and that much even past it.
  };

  // A segment that returns to the pool with its last reference. This object must outlive it.
  absl::StatusOr<std::shared_ptr<Segment>> Take(const std::string& owner, uint64_t bytes,
                                                Fit fit = Fit::kWhole,
                                                const std::string& client = "");

 private:
  struct Idle {
    std::unique_ptr<Segment> segment;
    Instant since;
  };
  struct Account {
    uint64_t used_bytes = 0;
    size_t used_segments = 0;
    uint64_t idle_bytes = 0;
    std::list<Idle> idle;  // Oldest first.
  };

  void GiveBack(const std::string& owner, uint64_t bytes, std::unique_ptr<Segment> segment);
  absl::Status CheckCount(const Account& account) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ScheduleSweep() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Sweep();
  // Unmapping is slow, so segments are moved to `leaving` and destroyed outside the lock.
  void EvictOldest(Account& account, std::list<Idle>& leaving)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Clock& clock_;
  const uint64_t quota_;
  const size_t max_segments_;  // Each takes a descriptor and a mapping.
  Mutex mutex_;
  std::map<std::string, Account> accounts_ ABSL_GUARDED_BY(mutex_);
  size_t segments_ ABSL_GUARDED_BY(mutex_) = 0;  // Idle ones too.
  bool sweep_scheduled_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_HOST_MEMORY_H_
