#ifndef DEVBROKER_SERVER_RPC_JOB_SESSION_H_
#define DEVBROKER_SERVER_RPC_JOB_SESSION_H_

#include <grpcpp/support/server_callback.h>

#include "absl/status/statusor.h"
#include "base/worker.h"
#include "devbroker/v1/job.pb.h"
#include "server/jobs/dispatcher.h"

namespace devbroker::server {

using SessionReactor = grpc::ServerBidiReactor<v1::RunJobsRequest, v1::RunJobsResponse>;

// Serves one RunJobs call. The reactor owns itself. gRPC's threads wake on cold cores, so a small
// job for a GPU is passed to `warm_thread`, which lingers, to be checked and queued.
SessionReactor* StartJobSession(Dispatcher& dispatcher, Worker& warm_thread,
                                absl::StatusOr<Caller> caller);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_JOB_SESSION_H_
