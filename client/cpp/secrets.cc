#include "client/cpp/secrets.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::internal {
namespace {

// The system's whole bundle of authorities is a quarter of this.
constexpr size_t kMaxFileBytes = size_t{1} << 20;
constexpr size_t kMaxTokenBytes = 1024;

std::string GivenOr(const std::string& given, const char* variable) {
  const char* value = std::getenv(variable);
  return given.empty() && value != nullptr ? value : given;
}

// Empty for no path. The file must contain `mark`.
absl::StatusOr<std::string> Read(const std::string& path, const char* what, const char* mark) {
  if (path.empty()) return "";
  // A secret is easily given in place of its file.
  const std::string name = absl::StrContains(path, "dbk_") ? "'dbk_...'" : Quote(path);
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.eof()) {
    return Error(reason::kBadRequest, "can't read the ", what, " file ", name, ": ",
                 file.good() ? "it has 1 MiB or more" : std::strerror(errno));
  }
  text.resize(file.gcount());
  text.shrink_to_fit();
  if (!absl::StripAsciiWhitespace(text).empty() && absl::StrContains(text, mark)) return text;
  return Error(reason::kBadRequest, name, " holds no ", what, *mark == '\0' ? "" : " in PEM form");
}

absl::StatusOr<std::string> ReadToken(const Credentials& credentials) {
  std::string text = credentials.token;
  if (credentials.token_file.empty()) text = GivenOr(text, "DEVBROKER_TOKEN");
  if (text.empty()) {
    ASSIGN_OR_RETURN(text,
                     Read(GivenOr(credentials.token_file, "DEVBROKER_TOKEN_FILE"), "token", ""));
  }
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
  if (token.size() <= kMaxTokenBytes && std::ranges::all_of(token, absl::ascii_isgraph)) {
    return std::string(token);
  }
  return Error(
      reason::kBadRequest,
      "the token is malformed; give just the one word that `devbroker token create` printed");
}

}  // namespace

absl::StatusOr<Secrets> ReadSecrets(const Credentials& credentials) {
  constexpr const char* kCertificateMark = "-----BEGIN CERTIFICATE-----";
  Secrets secrets;
  ASSIGN_OR_RETURN(secrets.token, ReadToken(credentials));
  ASSIGN_OR_RETURN(secrets.ca, Read(GivenOr(credentials.ca_file, "DEVBROKER_TLS_CA"),
                                    "CA certificate", kCertificateMark));
  ASSIGN_OR_RETURN(secrets.certificate,
                   Read(GivenOr(credentials.certificate_file, "DEVBROKER_TLS_CERT"),
                        "client certificate", kCertificateMark));
  ASSIGN_OR_RETURN(secrets.key, Read(GivenOr(credentials.key_file, "DEVBROKER_TLS_KEY"),
                                     "private key", "PRIVATE KEY-----"));
  if (secrets.certificate.empty() != secrets.key.empty()) {
    return Error(reason::kBadRequest, "give both a client certificate and its key, or neither");
  }
  if (absl::StrContains(secrets.key, "ENCRYPTED")) {
    return Error(reason::kBadRequest, "the private key has a password; give one that has none");
  }
  return secrets;
}

}  // namespace devbroker::internal
