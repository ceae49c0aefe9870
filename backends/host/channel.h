// The socket between the daemon and a driver process, as both ends use it.

#ifndef DEVBROKER_BACKENDS_HOST_CHANNEL_H_
#define DEVBROKER_BACKENDS_HOST_CHANNEL_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/packet.h"
#include "base/unique_fd.h"

namespace devbroker::host {

// Rises with every change to driver.proto that an older program would misread.
inline constexpr uint32_t kProtocolVersion = 2;

// The descriptor on which a driver process finds its end of the socket.
inline constexpr int kChannelFd = 3;

// The largest packet is a listing, in which a thousand cores take about 40 KiB.
inline constexpr size_t kMaxPacketBytes = size_t{192} << 10;

// One end of a SOCK_SEQPACKET socket pair. Any thread may send; one thread receives.
class Channel {
 public:
  explicit Channel(UniqueFd socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }

  absl::Status Send(absl::string_view bytes, int attachment = -1) const {
    return SendPacket(fd(), bytes, attachment);
  }

  // The packet's bytes are valid until the next call.
  absl::StatusOr<Packet> Receive() {
    buffer_.resize(kMaxPacketBytes);
    return ReceivePacket(fd(), buffer_);
  }

 private:
  UniqueFd socket_;
  std::string buffer_;
};

}  // namespace devbroker::host

#endif  // DEVBROKER_BACKENDS_HOST_CHANNEL_H_
