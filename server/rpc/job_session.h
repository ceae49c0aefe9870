#ifndef DEVBROKER_SERVER_RPC_JOB_SESSION_H_
#define DEVBROKER_SERVER_RPC_JOB_SESSION_H_

#include <grpcpp/support/server_callback.h>

#include <memory>
#include <set>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "devbroker/v1/job.pb.h"
#include "server/jobs/dispatcher.h"
#include "server/rpc/gate.h"

namespace devbroker::server {

using SessionReactor = grpc::ServerBidiReactor<v1::RunJobsRequest, v1::RunJobsResponse>;

// How a daemon that is stopping ends a call that runs one job after another.
grpc::Status Dismissal();

// The RunJobs calls under way. It must outlive them. Thread-safe.
class JobSessions {
 public:
  JobSessions(Dispatcher& dispatcher, Gate& gate) : dispatcher_(dispatcher), gate_(gate) {}

  // Serves one call.
  SessionReactor* Start(absl::StatusOr<Visitor> caller);

  // Ends every call, now and later, with SHUTTING_DOWN, as soon as it is between two jobs.
  void Dismiss();

 private:
  class Session;

  void Forget(const std::shared_ptr<Session>& session);

  Dispatcher& dispatcher_;
  Gate& gate_;
  Mutex mutex_;
  bool dismissed_ ABSL_GUARDED_BY(mutex_) = false;
  std::set<std::shared_ptr<Session>> open_ ABSL_GUARDED_BY(mutex_);  // gRPC's references.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_JOB_SESSION_H_
