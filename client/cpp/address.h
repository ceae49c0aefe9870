// Daemon addresses, as people write them and as gRPC wants them.

#ifndef DEVBROKER_CLIENT_CPP_ADDRESS_H_
#define DEVBROKER_CLIENT_CPP_ADDRESS_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace devbroker::internal {

struct Address {
  bool is_tcp() const { return target.starts_with("dns:"); }

  std::string text;       // "unix:PATH" or "HOST:PORT".
  std::string target;     // The URI for gRPC.
  bool local = false;     // It is on this machine, so no proxy can reach it.
  std::string companion;  // The path of a Unix socket's companion.
};

// Reads "unix:PATH", "unix://PATH", a path with a slash in it, or "HOST:PORT". BAD_REQUEST
// otherwise.
absl::StatusOr<Address> ParseAddress(absl::string_view text);

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_ADDRESS_H_
