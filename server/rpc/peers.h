#ifndef DEVBROKER_SERVER_RPC_PEERS_H_
#define DEVBROKER_SERVER_RPC_PEERS_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/mutex.h"
#include "base/unique_fd.h"
#include "server/access/access_policy.h"
#include "server/clock/clock.h"

namespace devbroker::server {

// The kind of socket that a connection came through.
enum class Door : uint8_t { kLocal, kTokensOnly, kTcp };

struct Peer {
  Door door = Door::kTcp;
  Person person;              // For kLocal.
  std::optional<uid_t> user;  // For a Unix socket.
};

// For each door, so that those who crowd one can't shut the others. A source is a user id or an IP
// address.
struct ConnectionLimits {
  uint64_t in_all = 16'384;
  uint64_t per_source = 4096;
};

// Knows who is at the other end of each connection, and how many each has. Thread-safe.
//
// gRPC names a Unix connection that it was handed "fd:N", and the kernel reuses descriptor numbers.
// Three things keep a call from taking on the identity of a later connection: an entry is replaced
// before gRPC sees the new connection; gRPC closes a descriptor only when its last call is gone;
// and, should a version of gRPC close it sooner, numbers are handed out in rotation, so that one
// comes round again only after thousands of others.
class Peers {
 public:
  // The limits are lowered to fit the descriptors that this process may have.
  Peers(const Clock& clock, ConnectionLimits limits);

  // Asks the kernel who opened `connection`, and returns the descriptor to hand to gRPC. A few
  // connections past a limit are kept, so that their calls can be told of it; the rest are refused.
  absl::StatusOr<UniqueFd> Admit(UniqueFd connection, Door door);

  // The peer that gRPC names so, or LIMIT_EXCEEDED while its connection is past a limit.
  absl::StatusOr<std::shared_ptr<const Peer>> Find(absl::string_view name);

 private:
  struct Connection {
    std::shared_ptr<const Peer> peer;
    std::string source;
    int descriptor = -1;
    ino_t inode = 0;
    bool served = false;
  };
  struct Count {
    uint64_t served = 0;
    uint64_t surplus = 0;
  };

  // Serves the connection if there is room by now.
  absl::Status Serve(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckRoom(const Connection& connection) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Tally(const Connection& connection, int change) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Forget(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // gRPC does not say when it closes a connection, so this looks at each descriptor.
  void ForgetClosed() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Clock& clock_;
  const ConnectionLimits limits_;
  Mutex mutex_;
  std::map<std::string, Connection> by_name_ ABSL_GUARDED_BY(mutex_);
  std::map<Door, Count> by_door_ ABSL_GUARDED_BY(mutex_);
  std::map<std::pair<Door, std::string>, Count> by_source_ ABSL_GUARDED_BY(mutex_);
  size_t next_tidying_ ABSL_GUARDED_BY(mutex_) = 0;  // At this many connections.
  Instant next_recount_ ABSL_GUARDED_BY(mutex_);
  int next_descriptor_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_PEERS_H_
