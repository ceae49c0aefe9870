#include "server/rpc/peers.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/drivers/process_facts.h"

namespace devbroker::server {
namespace {

constexpr int kRotation = 16384;
constexpr uint64_t kMaxSurplus = 256;
constexpr uint64_t kMaxSurplusPerSource = 16;
// Keeps a flood of connections from having the lock held for one recount after another.
constexpr absl::Duration kRecountInterval = absl::Milliseconds(100);

// The three doors get a fifth of the descriptors each, and shared memory a third.
ConnectionLimits Affordable(ConnectionLimits limits) {
  const auto affordable = static_cast<uint64_t>(sysconf(_SC_OPEN_MAX)) / 5;
  return {std::min(limits.in_all, affordable), std::min(limits.per_source, affordable / 4 * 3)};
}

ino_t InodeOf(int descriptor) {
  struct stat file = {};
  return fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

std::vector<gid_t> GroupsOf(const UniqueFd& connection, gid_t primary) {
  socklen_t bytes = 0;
  getsockopt(connection.get(), SOL_SOCKET, SO_PEERGROUPS, nullptr, &bytes);
  std::vector<gid_t> groups(bytes / sizeof(gid_t));
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERGROUPS, groups.data(), &bytes) != 0) {
    groups.clear();
  }
  groups.push_back(primary);
  return groups;
}

// Such as "10.0.0.1:5000" or "::1:5000".
absl::StatusOr<std::string> RemoteAddressOf(const UniqueFd& connection) {
  sockaddr_storage address = {};
  socklen_t size = sizeof(address);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  std::array<char, NI_MAXHOST> host = {};
  std::array<char, NI_MAXSERV> port = {};
  if (getpeername(connection.get(), generic, &size) != 0 ||
      getnameinfo(generic, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return absl::UnavailableError("a TCP peer has gone already");
  }
  const bool mapped = absl::StrContains(host.data(), '.');
  return absl::StrCat(absl::StripPrefix(host.data(), mapped ? "::ffff:" : ""), ":", port.data());
}

}  // namespace

Peers::Peers(const Clock& clock, ConnectionLimits limits)
    : clock_(clock), limits_(Affordable(limits)) {}

absl::StatusOr<UniqueFd> Peers::Admit(UniqueFd connection, Door door) {
  Peer peer{door};
  std::string name;
  std::string source;
  if (door == Door::kTcp) {
    ASSIGN_OR_RETURN(name, RemoteAddressOf(connection));
    source = name.substr(0, name.rfind(':'));
  } else {
    ucred user = {};
    socklen_t size = sizeof(user);
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &user, &size) != 0) {
      return absl::ErrnoToStatus(errno, "can't read a peer's credentials");
    }
    peer.user = user.uid;
    source = absl::StrCat("user id ", user.uid);
    if (door == Door::kLocal) {
      peer.person = {UserName(user.uid), Credential::kLocal, GroupsOf(connection, user.gid),
                     IsAdmin(user.uid)};
    }
  }

  const MutexLock lock(mutex_);
  if (door != Door::kTcp) {
    UniqueFd moved(fcntl(connection.get(), F_DUPFD_CLOEXEC, next_descriptor_));
    // Otherwise the rotation has met the process's limit.
    if (moved.valid()) connection = std::move(moved);
    next_descriptor_ = (connection.get() + 1) % kRotation;
    name = absl::StrCat("fd:", connection.get());
  }
  Forget(name);
  if (by_name_.size() >= next_tidying_) ForgetClosed();
  Tally(by_name_[name] = {std::make_shared<const Peer>(std::move(peer)), source, connection.get(),
                          InodeOf(connection.get())},
        1);
  const absl::Status served = Serve(name);
  if (served.ok() || (by_door_[door].surplus <= kMaxSurplus &&
                      by_source_[{door, source}].surplus <= kMaxSurplusPerSource)) {
    return connection;
  }
  Forget(name);
  return served;
}

absl::StatusOr<std::shared_ptr<const Peer>> Peers::Find(absl::string_view name) {
  const bool tcp = absl::ConsumePrefix(&name, "ipv4:") || absl::ConsumePrefix(&name, "ipv6:");
  const std::string key =
      tcp ? absl::StrReplaceAll(name,
                                {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}, {"%25", "%"}})
          : std::string(name);
  const MutexLock lock(mutex_);
  const auto found = by_name_.find(key);
  if (found == by_name_.end()) {
    // A TCP caller's identity is in its calls, however gRPC spells its address.
    if (tcp) return std::make_shared<const Peer>();
    return Error(reason::kNotAllowed, "the daemon can't tell who is calling");
  }
  std::shared_ptr<const Peer> peer = found->second.peer;
  if (!found->second.served) RETURN_IF_ERROR(Serve(key));
  return peer;
}

absl::Status Peers::Serve(const std::string& name) {
  if (!CheckRoom(by_name_.at(name)).ok() && clock_.Now() >= next_recount_) {
    next_recount_ = After(clock_.Now(), kRecountInterval);
    ForgetClosed();
  }
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return absl::UnavailableError("the connection has closed");
  Connection& connection = found->second;
  RETURN_IF_ERROR(CheckRoom(connection));
  Tally(connection, -1);
  connection.served = true;
  Tally(connection, 1);
  return absl::OkStatus();
}

absl::Status Peers::CheckRoom(const Connection& connection) {
  const Peer& peer = *connection.peer;
  absl::Status refusal;
  if (by_source_[{peer.door, connection.source}].served >= limits_.per_source) {
    refusal = Error(reason::kLimitExceeded, connection.source, " has ",
                    Plural(limits_.per_source, "connection"),
                    ", which is the limit (the daemon's limits.connections_per_source)");
  } else if (by_door_[peer.door].served >= limits_.in_all && !peer.person.runs_daemon) {
    refusal = Error(reason::kLimitExceeded, "this kind of socket has ",
                    Plural(limits_.in_all, "connection"),
                    ", which is the limit (the daemon's limits.connections)");
  }
  return refusal.ok() ? refusal : WithDetail(refusal, "transient", "true");
}

void Peers::Tally(const Connection& connection, int change) {
  const std::pair key(connection.peer->door, connection.source);
  Count& own = by_source_[key];
  for (Count* count : {&by_door_[key.first], &own}) {
    (connection.served ? count->served : count->surplus) += change;
  }
  if (own.served == 0 && own.surplus == 0) by_source_.erase(key);
}

void Peers::Forget(const std::string& name) {
  if (const auto forgotten = by_name_.extract(name)) Tally(forgotten.mapped(), -1);
}

void Peers::ForgetClosed() {
  for (auto it = by_name_.begin(); it != by_name_.end();) {
    const bool closed = InodeOf(it->second.descriptor) != it->second.inode;
    if (closed) Tally(it->second, -1);
    it = closed ? by_name_.erase(it) : std::next(it);
  }
  next_tidying_ = 2 * by_name_.size() + 256;
}

}  // namespace devbroker::server
