#include "server/rpc/address.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {

absl::StatusOr<ListenAddress> ParseListenAddress(absl::string_view text) {
  if (absl::string_view path = text; absl::ConsumePrefix(&path, "unix:")) {
    absl::ConsumePrefix(&path, "//");
    if (!path.empty()) return std::filesystem::path(std::string(path));
  } else if (const size_t colon = text.rfind(':'); colon != absl::string_view::npos && colon > 0) {
    const absl::string_view host = text.substr(0, colon);
    const bool bracketed = host.front() == '[' && host.back() == ']';
    // gRPC would take these for kinds of socket, on which callers can't be identified.
    const bool scheme = host == "unix-abstract" || host == "vsock" || host == "external";
    uint32_t port = 0;
    if ((bracketed || host.find_first_of(":/ ") == absl::string_view::npos) && !scheme &&
        absl::SimpleAtoi(text.substr(colon + 1), &port) && port <= UINT16_MAX) {
      return TcpAddress{std::string(host), static_cast<uint16_t>(port)};
    }
  }
  return Error(reason::kBadRequest, Quote(text),
               " is not an address; write unix:PATH or HOST:PORT, such as 127.0.0.1:7420");
}

}  // namespace devbroker::server
