#include "server/access/throttle.h"

#include <algorithm>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

template <typename... Pieces>
absl::Status Refusal(const Pieces&... pieces) {
  return WithDetail(Error(reason::kLimitExceeded, pieces...), "transient", "true");
}

}  // namespace

void Throttle::SetLimits(CallLimits limits) {
  const MutexLock lock(mutex_);
  limits_ = limits;
}

absl::StatusOr<Throttle::Pass> Throttle::Enter(const Account& account, bool large) {
  const MutexLock lock(mutex_);
  if (balances_.size() >= next_tidying_) ForgetIdleAccounts();
  const uint64_t scale = account.scale;
  Balance& balance = balances_[account.name];
  balance.scale = scale;
  Settle(balance);
  const char* const who = scale == 1 ? "you" : "this owner's lease tokens together";
  if (balance.open / scale >= limits_.open) {
    return Refusal(who, " have ", Plural(balance.open, "call"),
                   " open, which is the limit (the daemon's limits.open_calls)");
  }
  if (large && balance.large / scale >= limits_.large) {
    return Refusal(who, " have ", Plural(balance.large, "large call"),
                   " open, such as transfers and listings, which is the limit (the daemon's "
                   "limits.large_calls)");
  }
  if ((balance.calls_owed + 1) / scale > static_cast<double>(limits_.per_second)) {
    return Refusal(who, " can make at most ", Plural(limits_.per_second * scale, "call"),
                   " a second (the daemon's limits.calls_per_second); slow down");
  }
  if (balance.time_owed > absl::Seconds(1) * scale * limits_.core_percent / 100) {
    return Refusal(
        who, " can spend at most ", limits_.core_percent * scale,
        "% of one core on selections and listings (the daemon's limits.core_percent); slow down");
  }
  ++balance.calls_owed;
  ++balance.open;
  balance.large += large ? 1 : 0;
  return Pass(&balance, [this, large](Balance* left) {
    const MutexLock lock(mutex_);
    --left->open;
    left->large -= large ? 1 : 0;
  });
}

absl::StatusOr<Throttle::Pass> Throttle::EnterAll(const std::vector<Account>& accounts,
                                                  bool large) {
  if (accounts.size() == 1) return Enter(accounts[0], large);
  const auto passes = std::make_shared<std::vector<Pass>>();
  for (const Account& account : accounts) {
    ASSIGN_OR_RETURN(passes->emplace_back(), Enter(account, large));
  }
  return passes;
}

void Throttle::Charge(const Account& account, absl::Duration time) {
  if (time <= absl::ZeroDuration()) return;
  const MutexLock lock(mutex_);
  Balance& balance = balances_[account.name];
  balance.scale = account.scale;
  Settle(balance);
  balance.time_owed += time;
}

void Throttle::Settle(Balance& balance) const {
  const Instant now = clock_.Now();
  const absl::Duration earned = absl::FromChrono(now - balance.settled) * balance.scale;
  balance.settled = now;
  balance.calls_owed =
      std::max(0.0, balance.calls_owed -
                        absl::ToDoubleSeconds(earned) * static_cast<double>(limits_.per_second));
  balance.time_owed =
      std::max(absl::ZeroDuration(), balance.time_owed - earned * limits_.core_percent / 100);
}

void Throttle::ForgetIdleAccounts() {
  for (auto it = balances_.begin(); it != balances_.end();) {
    const auto here = it++;
    Balance& balance = here->second;
    Settle(balance);
    if (balance.open == 0 && balance.calls_owed == 0 && balance.time_owed == absl::ZeroDuration()) {
      balances_.erase(here);
    }
  }
  next_tidying_ = 2 * balances_.size() + 256;
}

}  // namespace devbroker::server
