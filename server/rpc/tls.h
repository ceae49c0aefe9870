#ifndef DEVBROKER_SERVER_RPC_TLS_H_
#define DEVBROKER_SERVER_RPC_TLS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "server/access/certificates.h"

namespace grpc {
class ServerCredentials;
}

namespace devbroker::server {

// Each handshake reads the files again, so new ones take effect at once. While they are unfit, as
// in the middle of a rotation, the last good ones serve. A client needs no certificate, since it
// may have a token; but one that it does show must be the client CA's.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> TlsCredentials(const TlsFiles& files);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_TLS_H_
