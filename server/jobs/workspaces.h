#ifndef DEVBROKER_SERVER_JOBS_WORKSPACES_H_
#define DEVBROKER_SERVER_JOBS_WORKSPACES_H_

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "base/strand.h"
#include "server/jobs/host_memory.h"
#include "server/jobs/requests.h"
#include "server/jobs/workspace.h"
#include "server/leases/lessor.h"

namespace devbroker::server {

// The leases' workspaces, and the checks that a job or an upload passes before any of its data is
// taken. No call waits. Thread-safe.
class Workspaces {
 public:
  Workspaces(const Inventory& inventory, Lessor& lessor, Strand& strand, HostMemory& host_memory)
      : inventory_(inventory), lessor_(lessor), strand_(strand), host_memory_(host_memory) {}

  // Fails unless the lease is active and the caller may use it.
  absl::StatusOr<std::shared_ptr<Workspace>> Open(const Caller& caller,
                                                  const std::string& lease_id);
  // Also fails unless the queue's partition can run jobs.
  absl::StatusOr<std::shared_ptr<Workspace>> Open(const Caller& caller, const QueueName& queue);

  // Takes out an ending lease's workspace. Null if it has none.
  std::shared_ptr<Workspace> Remove(const std::string& lease_id);

  absl::StatusOr<AdmittedJob> Admit(const Caller& caller, const NonzeroRequest& request);
  absl::StatusOr<AdmittedUpload> AdmitUpload(const Caller& caller, const QueueName& queue,
                                             const hal::TensorSpec& spec);

 private:
  const Inventory& inventory_;
  Lessor& lessor_;
  Strand& strand_;
  HostMemory& host_memory_;
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<Workspace>> by_lease_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_WORKSPACES_H_
