#include "server/rpc/seats.h"

#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {

absl::StatusOr<Seats::Seat> Seats::Take(const std::string& user) {
  const MutexLock lock(mutex_);
  if (const auto own = taken_by_.find(user); own != taken_by_.end() && own->second >= per_user_) {
    return Error(reason::kLimitExceeded, Quote(user), " already has ", per_user_, " ", what_,
                 ", which is the limit for one user; stop one of them");
  }
  if (taken_ >= in_all_) {
    return Error(reason::kLimitExceeded, "there are already ", in_all_, " ", what_,
                 ", which is the limit; try again when one has stopped");
  }
  ++taken_;
  ++taken_by_[user];
  return Seat(nullptr, [this, user](void*) { Leave(user); });
}

void Seats::Leave(const std::string& user) {
  const MutexLock lock(mutex_);
  --taken_;
  if (--taken_by_[user] == 0) taken_by_.erase(user);
}

}  // namespace devbroker::server
