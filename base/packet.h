// Messages on a SOCK_SEQPACKET socket, each of which can carry a descriptor.

#ifndef DEVBROKER_BASE_PACKET_H_
#define DEVBROKER_BASE_PACKET_H_

#include <span>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/unique_fd.h"

namespace devbroker {

struct Packet {
  absl::string_view bytes;  // Within the receiver's buffer.
  UniqueFd attachment;
};

// Both give UNAVAILABLE if a non-blocking socket is not ready, and ABORTED once it has closed.

// `bytes` is not empty. The packet has a copy of the descriptor `attachment`, if there is one.
absl::Status SendPacket(int socket, absl::string_view bytes, int attachment = -1);

// DATA_LOSS if the packet does not fit `buffer`.
absl::StatusOr<Packet> ReceivePacket(int socket, std::span<char> buffer);

}  // namespace devbroker

#endif  // DEVBROKER_BASE_PACKET_H_
