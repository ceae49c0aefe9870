// Carries an error's reason and details across gRPC, as a google.rpc.ErrorInfo.

#ifndef DEVBROKER_PROTO_STATUS_H_
#define DEVBROKER_PROTO_STATUS_H_

#include <grpcpp/support/status.h>

#include "absl/status/status.h"

namespace devbroker {

grpc::Status ToGrpcStatus(const absl::Status& status);

// An error that gRPC itself made, such as a lost connection, comes back with no reason.
absl::Status FromGrpcStatus(const grpc::Status& status);

}  // namespace devbroker

#endif  // DEVBROKER_PROTO_STATUS_H_
