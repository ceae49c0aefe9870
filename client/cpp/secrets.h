#ifndef DEVBROKER_CLIENT_CPP_SECRETS_H_
#define DEVBROKER_CLIENT_CPP_SECRETS_H_

#include <string>

#include "absl/status/statusor.h"
#include "devbroker/connect_options.h"

namespace devbroker::internal {

// Credentials, with their variables and files read.
struct Secrets {
  bool any() const { return !token.empty() || !ca.empty() || !certificate.empty(); }

  std::string token;
  // As PEM.
  std::string ca;
  std::string certificate;
  std::string key;
};

// Errors are BAD_REQUEST, and never repeat a secret.
absl::StatusOr<Secrets> ReadSecrets(const Credentials& credentials);

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_SECRETS_H_
