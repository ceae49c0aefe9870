#ifndef DEVBROKER_SERVER_RPC_TRANSFER_STREAM_H_
#define DEVBROKER_SERVER_RPC_TRANSFER_STREAM_H_

#include <grpcpp/support/server_callback.h>

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "base/worker.h"
#include "devbroker/v1/companion.pb.h"
#include "server/access/visitor.h"
#include "server/jobs/dispatcher.h"
#include "server/rpc/companions.h"

namespace devbroker::server {

using TransferReactor = grpc::ServerBidiReactor<v1::TransferRequest, v1::TransferResponse>;
using ClaimCompanion = std::function<absl::StatusOr<Companion>(const std::string& ticket)>;

// Serves one Transfer call. `pager` gives fresh memory its pages, which is too slow for gRPC's
// threads.
TransferReactor* StartTransfer(Dispatcher& dispatcher, Worker& pager,
                               absl::StatusOr<Visitor> caller, ClaimCompanion claim);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_TRANSFER_STREAM_H_
