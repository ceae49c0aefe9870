#include "server/access/throttle.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

// What a plain call takes, and so is covered by the limit on their rate.
constexpr absl::Duration kFreeTime = absl::Microseconds(100);
constexpr absl::Duration kMostTimeOwed = absl::Milliseconds(250);
constexpr int kPercentOfACore = 25;

template <typename... Pieces>
absl::Status Refusal(const Pieces&... pieces) {
  return WithDetail(Error(reason::kLimitExceeded, pieces...), "transient", "true");
}

}  // namespace

void Throttle::SetLimits(CallLimits limits) {
  const MutexLock lock(mutex_);
  limits_ = limits;
}

absl::StatusOr<Throttle::Pass> Throttle::Enter(const std::string& name, bool large) {
  const MutexLock lock(mutex_);
  if (accounts_.size() >= next_tidying_) ForgetIdleAccounts();
  Account& account = accounts_[name];
  Settle(account);
  if (account.open >= limits_.open) {
    return Refusal("you have ", Plural(account.open, "call"),
                   " open, which is the limit (the daemon's limits.open_calls)");
  }
  if (large && account.large >= limits_.large) {
    return Refusal("you have ", Plural(account.large, "large call"),
                   " open, such as transfers and listings, which is the limit (the daemon's "
                   "limits.large_calls)");
  }
  if (account.calls_owed + 1 > static_cast<double>(limits_.per_second)) {
    return Refusal("you can make at most ", Plural(limits_.per_second, "call"),
                   " a second (the daemon's limits.calls_per_second); slow down");
  }
  if (account.time_owed > kMostTimeOwed) {
    return Refusal("your selections and listings can take at most ", kPercentOfACore,
                   "% of one core; slow down");
  }
  ++account.calls_owed;
  ++account.open;
  account.large += large ? 1 : 0;
  return Pass(&account, [this, large](Account* left) {
    const MutexLock lock(mutex_);
    --left->open;
    left->large -= large ? 1 : 0;
  });
}

void Throttle::Charge(const std::string& name, absl::Duration time) {
  if (time <= kFreeTime) return;
  const MutexLock lock(mutex_);
  Account& account = accounts_[name];
  Settle(account);
  account.time_owed += time - kFreeTime;
}

void Throttle::Settle(Account& account) const {
  const Instant now = clock_.Now();
  const absl::Duration passed = absl::FromChrono(now - account.settled);
  account.settled = now;
  account.calls_owed =
      std::max(0.0, account.calls_owed -
                        absl::ToDoubleSeconds(passed) * static_cast<double>(limits_.per_second));
  account.time_owed =
      std::max(absl::ZeroDuration(), account.time_owed - passed * kPercentOfACore / 100);
}

void Throttle::ForgetIdleAccounts() {
  for (auto it = accounts_.begin(); it != accounts_.end();) {
    const auto here = it++;
    Account& account = here->second;
    Settle(account);
    if (account.open == 0 && account.calls_owed == 0 && account.time_owed == absl::ZeroDuration()) {
      accounts_.erase(here);
    }
  }
  next_tidying_ = 2 * accounts_.size() + 256;
}

}  // namespace devbroker::server
