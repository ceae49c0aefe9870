#ifndef DEVBROKER_CONNECT_OPTIONS_H_
#define DEVBROKER_CONNECT_OPTIONS_H_

#include <string>

#include "absl/time/time.h"

namespace devbroker {

// Each that is empty is taken from its variable. TCP uses TLS if any of them is set. The files are
// read once, by Connect(). A daemon's ordinary Unix socket needs none of these, and ignores a
// token.
struct Credentials {
  // A token's secret, or else a file that has it.
  std::string token;       // DEVBROKER_TOKEN
  std::string token_file;  // DEVBROKER_TOKEN_FILE
  // What the daemon's certificate must be signed by. By default, the system's authorities.
  std::string ca_file;  // DEVBROKER_TLS_CA
  // A client certificate and its key.
  std::string certificate_file;  // DEVBROKER_TLS_CERT
  std::string key_file;          // DEVBROKER_TLS_KEY
};

struct ConnectOptions {
  // How long Connect() waits for a daemon that neither answers nor refuses.
  absl::Duration connect_timeout = absl::Seconds(5);
  // The limit on each call that waits for no job and moves no tensor. Past it, the daemon counts
  // as UNAVAILABLE.
  absl::Duration call_timeout = absl::Seconds(30);
  // How long a call that is safe to repeat tries again once the daemon has gone away, as in a
  // restart. With 0, it fails at once. Connect() itself never tries again.
  absl::Duration retry_timeout = absl::Seconds(30);
  Credentials credentials;
};

}  // namespace devbroker

#endif  // DEVBROKER_CONNECT_OPTIONS_H_
