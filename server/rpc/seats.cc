#include "server/rpc/seats.h"

#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {

absl::StatusOr<Seats::Seat> Seats::Take(std::vector<Account> accounts) {
  const MutexLock lock(mutex_);
  for (const auto& [name, scale] : accounts) {
    const auto own = taken_by_.find(name);
    if (own == taken_by_.end() || own->second < per_user_ * scale) continue;
    return Error(reason::kLimitExceeded, "there are already ", own->second, " ", what_, " for ",
                 Printable(name), ", which is the limit for one user; stop one of them");
  }
  if (taken_ >= in_all_) {
    return Error(reason::kLimitExceeded, "there are already ", in_all_, " ", what_,
                 ", which is the limit; try again when one has stopped");
  }
  ++taken_;
  for (const Account& account : accounts) ++taken_by_[account.name];
  return Seat(nullptr, [this, accounts = std::move(accounts)](void*) { Leave(accounts); });
}

void Seats::Leave(const std::vector<Account>& accounts) {
  const MutexLock lock(mutex_);
  --taken_;
  for (const Account& account : accounts) {
    if (--taken_by_[account.name] == 0) taken_by_.erase(account.name);
  }
}

}  // namespace devbroker::server
