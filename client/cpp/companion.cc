#include "client/cpp/companion.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>

#include "base/packet.h"
#include "client/cpp/retry.h"

namespace devbroker::internal {

std::optional<Companion> Companion::Connect(const std::string& path, absl::Duration timeout) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) return std::nullopt;
  path.copy(address.sun_path, path.size());
  Companion companion(UniqueFd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)));
  if (connect(companion.fd(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      !companion.Await(std::min(timeout, absl::Seconds(1)))) {
    return std::nullopt;
  }
  std::array<char, 256> buffer = {};
  const absl::StatusOr<Packet> packet = ReceivePacket(companion.fd(), buffer);
  if (!packet.ok()) return std::nullopt;
  companion.ticket_ = std::string(packet->bytes);
  return companion;
}

bool Companion::Await(absl::Duration timeout) const {
  const Countdown countdown(timeout);
  pollfd socket{fd(), POLLIN};
  do {
    const timespec wait = absl::ToTimespec(std::min(countdown.left(), absl::Hours(1)));
    if (ppoll(&socket, 1, &wait, nullptr) > 0) return true;
  } while (!countdown.over());
  return false;
}

}  // namespace devbroker::internal
