#include "server/rpc/companions.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/packet.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxConnections = 1024;
constexpr size_t kTicketBytes = 16;

bool HasUnreadPacket(int socket) {
  int bytes = 0;
  return ioctl(socket, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

}  // namespace

// The doors and shared memory leave a fifteenth of the descriptors.
Companions::Companions() : limit_(std::min<size_t>(kMaxConnections, sysconf(_SC_OPEN_MAX) / 32)) {}

void Companions::Admit(UniqueFd connection) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  std::string ticket(kTicketBytes, 0);
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      getentropy(ticket.data(), ticket.size()) != 0) {
    return;
  }
  const MutexLock lock(mutex_);
  ForgetClosed();
  const size_t own = std::ranges::count_if(
      by_ticket_, [&](const auto& entry) { return entry.second.user == peer.uid; });
  if (own >= limit_ / 8 || by_ticket_.size() >= limit_) return;
  if (!SendPacket(connection.get(), ticket).ok()) return;
  by_ticket_[ticket] = {std::make_shared<const UniqueFd>(std::move(connection)), peer.uid};
}

absl::StatusOr<Companion> Companions::Claim(const std::string& ticket, std::optional<uid_t> user) {
  const MutexLock lock(mutex_);
  const auto found = by_ticket_.find(ticket);
  if (found == by_ticket_.end() || found->second.user != user ||
      std::exchange(found->second.claimed, true)) {
    return Error(reason::kNotSupported,
                 "the ticket is not a fresh one from this daemon's companion socket");
  }
  return Companion(found->second.socket.get(), [socket = found->second.socket](const UniqueFd*) {
    shutdown(socket->get(), SHUT_RDWR);
  });
}

// A connection counts until its client has read what it was sent. The kernel limits the descriptors
// that the daemon has in flight, and the drivers must always get theirs.
void Companions::ForgetClosed() {
  std::vector<pollfd> states;
  states.reserve(by_ticket_.size());
  for (const auto& [ticket, entry] : by_ticket_) states.push_back({entry.socket->get()});
  poll(states.data(), states.size(), 0);
  auto entry = by_ticket_.begin();
  for (const pollfd& state : states) {
    const bool done = (state.revents & POLLHUP) != 0 && entry->second.socket.use_count() == 1 &&
                      !HasUnreadPacket(state.fd);
    entry = done ? by_ticket_.erase(entry) : std::next(entry);
  }
}

}  // namespace devbroker::server
