#ifndef DEVBROKER_SERVER_RPC_COMPANIONS_H_
#define DEVBROKER_SERVER_RPC_COMPANIONS_H_

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "base/unique_fd.h"

namespace devbroker::server {

// A connection to a companion socket, which is shut with its last reference.
using Companion = std::shared_ptr<const UniqueFd>;

// Gives each connection to a companion socket a ticket, with which one call claims it. A connection
// has no rights of its own. Thread-safe.
class Companions {
 public:
  Companions();

  // Past a limit the connection is closed, and its client does without.
  void Admit(UniqueFd connection);

  // `user` is whom the kernel names for the call's own connection. That it must match keeps anyone
  // from relaying a companion socket, and so from being given another's memory. NOT_SUPPORTED
  // tells the client to do without.
  absl::StatusOr<Companion> Claim(const std::string& ticket, std::optional<uid_t> user);

 private:
  struct Entry {
    std::shared_ptr<const UniqueFd> socket;
    uid_t user = 0;
    bool claimed = false;
  };

  void ForgetClosed() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const size_t limit_;
  Mutex mutex_;
  std::map<std::string, Entry> by_ticket_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_COMPANIONS_H_
