#ifndef DEVBROKER_SERVER_RPC_SEATS_H_
#define DEVBROKER_SERVER_RPC_SEATS_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/access/visitor.h"

namespace devbroker::server {

// Limits the number of open calls of one kind, in all and for each user. Thread-safe.
class Seats {
 public:
  // The seat is free again when this is dropped, which must be before the Seats are destroyed.
  using Seat = std::shared_ptr<void>;

  // `what` names the calls in errors, such as "followers of decisions".
  Seats(const char* what, size_t in_all, size_t per_user)
      : what_(what), in_all_(in_all), per_user_(per_user) {}

  // Fails with LIMIT_EXCEEDED.
  absl::StatusOr<Seat> Take(const std::string& user) { return Take(std::vector<Account>{{user}}); }
  // One seat, which counts against each of these.
  absl::StatusOr<Seat> Take(std::vector<Account> accounts);

 private:
  void Leave(const std::vector<Account>& accounts);

  const char* const what_;
  const size_t in_all_;
  const size_t per_user_;
  Mutex mutex_;
  size_t taken_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<std::string, size_t> taken_by_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_SEATS_H_
