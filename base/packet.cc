#include "base/packet.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace devbroker {
namespace {

// No padding follows the descriptor, where a sender could fit a second one.
constexpr size_t kControlBytes = CMSG_LEN(sizeof(int));

struct alignas(cmsghdr) ControlSpace {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes = {};
};

absl::Status LastError() {
  return {errno == EAGAIN ? absl::StatusCode::kUnavailable : absl::StatusCode::kAborted,
          std::strerror(errno)};
}

}  // namespace

absl::Status SendPacket(int socket, absl::string_view bytes, int attachment) {
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  ControlSpace control;
  if (attachment >= 0) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = control.bytes.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = kControlBytes;
    std::memcpy(CMSG_DATA(header), &attachment, sizeof(int));
  }
  const bool sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0;
  return sent ? absl::OkStatus() : LastError();
}

absl::StatusOr<Packet> ReceivePacket(int socket, std::span<char> buffer) {
  iovec data{buffer.data(), buffer.size()};
  ControlSpace control;
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = kControlBytes};
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
  if (size < 0) return LastError();

  Packet packet{.bytes = absl::string_view(buffer.data(), size)};
  if (cmsghdr* header = CMSG_FIRSTHDR(&message);
      header != nullptr && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == kControlBytes) {
    int attachment = -1;
    std::memcpy(&attachment, CMSG_DATA(header), sizeof(int));
    packet.attachment.Reset(attachment);
  }
  if (size == 0) return absl::AbortedError("the socket closed");
  if ((message.msg_flags & MSG_TRUNC) != 0) return absl::DataLossError("a packet was too large");
  return packet;
}

}  // namespace devbroker
