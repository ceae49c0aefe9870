#ifndef DEVBROKER_SERVER_RPC_ADDRESS_H_
#define DEVBROKER_SERVER_RPC_ADDRESS_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace devbroker::server {

struct TcpAddress {
  std::string host;   // An IPv6 address keeps its brackets.
  uint16_t port = 0;  // 0 for any free one.

  bool operator==(const TcpAddress&) const = default;
};

using ListenAddress = std::variant<std::filesystem::path, TcpAddress>;

// Reads "unix:PATH" or "HOST:PORT".
absl::StatusOr<ListenAddress> ParseListenAddress(absl::string_view text);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_ADDRESS_H_
