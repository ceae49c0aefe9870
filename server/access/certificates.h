// Reads and checks certificates and keys.

#ifndef DEVBROKER_SERVER_ACCESS_CERTIFICATES_H_
#define DEVBROKER_SERVER_ACCESS_CERTIFICATES_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace devbroker::server {

struct TlsFiles {
  std::filesystem::path certificate;  // With its chain after it.
  std::filesystem::path key;
  std::filesystem::path client_ca;  // Empty if clients have only tokens.
};

// What those files hold, as PEM.
struct TlsMaterial {
  std::string certificate;
  std::string key;
  std::string client_ca;

  bool operator==(const TlsMaterial&) const = default;
};

// Errors are BAD_REQUEST, and name the file.
absl::StatusOr<TlsMaterial> ReadTlsFiles(const TlsFiles& files);
absl::Status CheckTlsMaterial(const TlsMaterial& material, const TlsFiles& files);

// Of the first certificate. One that can't be read has expired long ago.
absl::Time ExpiryOf(const std::string& pem);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_ACCESS_CERTIFICATES_H_
