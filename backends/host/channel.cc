#include "backends/host/channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace devbroker::host {
namespace {

// The largest packet is a listing, in which a thousand cores take about 40 KiB.
constexpr size_t kMaxPacketBytes = size_t{192} << 10;

struct alignas(cmsghdr) ControlSpace {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes = {};
};

}  // namespace

absl::Status Channel::Send(absl::string_view bytes, int attachment) const {
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  ControlSpace control;
  if (attachment >= 0) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = control.bytes.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof(int));
    std::memcpy(CMSG_DATA(header), &attachment, sizeof(int));
  }
  if (TEMP_FAILURE_RETRY(sendmsg(fd(), &message, MSG_NOSIGNAL)) >= 0) return absl::OkStatus();
  return {errno == EAGAIN ? absl::StatusCode::kUnavailable : absl::StatusCode::kAborted,
          std::strerror(errno)};
}

absl::StatusOr<Packet> Channel::Receive() {
  buffer_.resize(kMaxPacketBytes);
  iovec data{buffer_.data(), buffer_.size()};
  ControlSpace control;
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(fd(), &message, MSG_CMSG_CLOEXEC));
  if (size <= 0) return absl::AbortedError(size == 0 ? "the socket closed" : std::strerror(errno));

  Packet packet{.bytes = absl::string_view(buffer_.data(), size)};
  if (cmsghdr* header = CMSG_FIRSTHDR(&message); header && header->cmsg_type == SCM_RIGHTS) {
    int attachment = -1;
    std::memcpy(&attachment, CMSG_DATA(header), sizeof(int));
    packet.attachment.Reset(attachment);
  }
  if ((message.msg_flags & MSG_TRUNC) != 0) return absl::DataLossError("a packet was too large");
  return packet;
}

}  // namespace devbroker::host
