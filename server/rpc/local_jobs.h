#ifndef DEVBROKER_SERVER_RPC_LOCAL_JOBS_H_
#define DEVBROKER_SERVER_RPC_LOCAL_JOBS_H_

#include <grpcpp/support/server_callback.h>

#include <cstdint>
#include <map>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "base/unique_fd.h"
#include "devbroker/v1/companion.pb.h"
#include "server/jobs/dispatcher.h"
#include "server/rpc/companions.h"
#include "server/rpc/gate.h"

namespace devbroker::server {

using LocalJobsReactor = grpc::ServerWriteReactor<v1::RunLocalJobsResponse>;

// The RunLocalJobs calls under way, and the one thread that reads their jobs. gRPC's own threads
// sleep between jobs, and waking them costs more than a small job does. It must outlive the calls.
// Thread-safe.
class LocalJobs {
 public:
  LocalJobs(Dispatcher& dispatcher, Gate& gate);
  ~LocalJobs();

  // Serves one call. If `companion` is an error, so is the call's result.
  LocalJobsReactor* Start(Visitor caller, absl::StatusOr<Companion> companion);

  // Ends every call, now and later, with SHUTTING_DOWN, as soon as it is between two jobs.
  void Dismiss();

 private:
  class Call;

  void Serve();
  std::shared_ptr<Call> Find(uint64_t id);

  Dispatcher& dispatcher_;
  Gate& gate_;
  const UniqueFd epoll_;
  const UniqueFd stop_;
  Mutex mutex_;
  bool dismissed_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t last_id_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, std::shared_ptr<Call>> open_ ABSL_GUARDED_BY(mutex_);  // gRPC's references.
  std::thread thread_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_LOCAL_JOBS_H_
