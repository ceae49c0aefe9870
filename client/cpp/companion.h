#ifndef DEVBROKER_CLIENT_CPP_COMPANION_H_
#define DEVBROKER_CLIENT_CPP_COMPANION_H_

#include <optional>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "base/unique_fd.h"

namespace devbroker::internal {

// A connection to the daemon's companion socket, for one call of CompanionService.
class Companion {
 public:
  // Nothing if `path` is empty, or gives no ticket within `timeout` or a second.
  static std::optional<Companion> Connect(const std::string& path, absl::Duration timeout);

  int fd() const { return socket_.get(); }  // Non-blocking.
  const std::string& ticket() const { return ticket_; }

  // Whether a packet or the connection's end is there, or comes within `timeout`.
  bool Await(absl::Duration timeout) const;

 private:
  explicit Companion(UniqueFd socket) : socket_(std::move(socket)) {}

  UniqueFd socket_;
  std::string ticket_;
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_COMPANION_H_
