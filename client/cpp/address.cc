#include "client/cpp/address.h"

#include <arpa/inet.h>
#include <sys/un.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/companion.h"
#include "base/error.h"
#include "base/text.h"

namespace devbroker::internal {
namespace {

absl::Status Malformed(absl::string_view text) {
  return Error(reason::kBadRequest, Quote(text),
               " is not a daemon's address; write unix:PATH or HOST:PORT");
}

absl::StatusOr<Address> UnixAddress(absl::string_view path) {
  constexpr size_t kMaxPathBytes = sizeof(sockaddr_un::sun_path) - 1;
  while (absl::StartsWith(path, "//")) path.remove_prefix(1);
  if (path.size() > kMaxPathBytes) {
    return Error(reason::kBadRequest, "the socket path ", Quote(path), " has ", path.size(),
                 " bytes, and the system allows ", kMaxPathBytes);
  }
  Address address{.text = absl::StrCat("unix:", path),
                  .target = "unix:",
                  .local = true,
                  .companion = absl::StrCat(path, kCompanionSuffix)};
  for (const char c : path) {
    if (absl::ascii_isalnum(c) || absl::StrContains("/._-", c)) {
      address.target += c;
    } else {
      absl::StrAppendFormat(&address.target, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return address;
}

bool IsThisMachine(const std::string& host) {
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return v4.s_addr == INADDR_ANY || ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "localhost" || host == "[::1]" || host == "[::]";
}

bool IsHost(absl::string_view host) {
  const bool bracketed = absl::ConsumePrefix(&host, "[");
  if (bracketed && !absl::ConsumeSuffix(&host, "]")) return false;
  return !host.empty() && std::ranges::all_of(host, [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(bracketed ? ":." : "._-", c);
  });
}

}  // namespace

absl::StatusOr<Address> ParseAddress(absl::string_view text) {
  if (absl::string_view path = text; absl::ConsumePrefix(&path, "unix:")) {
    if (path.empty()) return Malformed(text);
    return UnixAddress(path);
  }
  if (absl::StrContains(text, "://")) return Malformed(text);
  if (absl::StrContains(text, '/')) return UnixAddress(text);

  const size_t colon = text.rfind(':');
  if (colon == absl::string_view::npos) return Malformed(text);
  const std::string host = absl::AsciiStrToLower(text.substr(0, colon));
  uint32_t port = 0;
  if (!IsHost(host) || !absl::SimpleAtoi(text.substr(colon + 1), &port) || port == 0 ||
      port > UINT16_MAX) {
    return Malformed(text);
  }
  return Address{.text = std::string(text),
                 .target = absl::StrCat("dns:///", host, ":", port),
                 .local = IsThisMachine(host)};
}

}  // namespace devbroker::internal
