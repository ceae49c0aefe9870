#ifndef DEVBROKER_SERVER_ACCESS_THROTTLE_H_
#define DEVBROKER_SERVER_ACCESS_THROTTLE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/access/visitor.h"
#include "server/clock/clock.h"

namespace devbroker::server {

// For each account.
struct CallLimits {
  uint64_t per_second = 50'000;  // A second's worth can come at once.
  uint64_t open = 4096;
  uint64_t large = 256;
  uint64_t core_percent = 25;  // For selections and listings. This too can come a second at a time.
};

// Keeps one account's calls from taking the daemon's memory, or its time, from the others.
// Thread-safe.
class Throttle {
 public:
  // The call counts as open until this is dropped, which must be before the throttle is.
  using Pass = std::shared_ptr<void>;

  Throttle(const Clock& clock, CallLimits limits) : clock_(clock), limits_(limits) {}

  void SetLimits(CallLimits limits);

  // Fails with LIMIT_EXCEEDED and the detail `transient`, which says that nothing was done.
  absl::StatusOr<Pass> Enter(const Account& account, bool large);
  absl::StatusOr<Pass> EnterAll(const std::vector<Account>& accounts, bool large);

  // Notes the processor time that a call took. Some calls cost a thousand times what others do, so
  // their number alone would not keep an account from holding up everyone's renewals.
  void Charge(const Account& account, absl::Duration time);

 private:
  // The debts fall steadily, down to 0.
  struct Balance {
    uint64_t scale = 1;
    Instant settled;
    double calls_owed = 0;
    absl::Duration time_owed;
    uint64_t open = 0;
    uint64_t large = 0;
  };

  void Settle(Balance& balance) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ForgetIdleAccounts() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Clock& clock_;
  Mutex mutex_;
  CallLimits limits_ ABSL_GUARDED_BY(mutex_);
  absl::node_hash_map<std::string, Balance> balances_ ABSL_GUARDED_BY(mutex_);
  size_t next_tidying_ ABSL_GUARDED_BY(mutex_) = 0;  // At this many accounts.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_ACCESS_THROTTLE_H_
