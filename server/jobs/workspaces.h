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
  // With `log_calls`, the leases' driver calls are logged as well as traced.
  Workspaces(Lessor& lessor, Surroundings surroundings, bool log_calls)
      : lessor_(lessor), surroundings_(surroundings), log_calls_(log_calls) {}

  const Inventory& inventory() const { return lessor_.inventory(); }

  // Fails unless the lease is active and the caller may use it.
  absl::StatusOr<std::shared_ptr<Workspace>> Open(const Caller& caller,
                                                  const std::string& lease_id);
  // These also fail unless the partition can run jobs.
  absl::StatusOr<std::shared_ptr<Partition>> OpenPartition(const Caller& caller,
                                                           const std::string& lease_id,
                                                           uint32_t partition);
  absl::StatusOr<Queue> OpenQueue(const Caller& caller, const QueueName& name);

  // The device that is a member of the context: the partition's, or null if only its parts are.
  absl::StatusOr<const Device*> DeviceInContext(const Caller& caller, const std::string& lease_id,
                                                uint32_t partition, const std::string& context_id);

  // Answers once the buffers that can do without the context have given back their memory there.
  void DeleteContext(const Caller& caller, const std::string& lease_id, uint32_t partition,
                     const std::string& context_id, Done deleted);

  // Takes out an ending lease's workspace. Null if it has none.
  std::shared_ptr<Workspace> Remove(const std::string& lease_id);

  absl::StatusOr<AdmittedJob> Admit(const Caller& caller, const NonzeroRequest& request);
  absl::StatusOr<AdmittedJob> Admit(const Caller& caller, const AddScalarRequest& request);
  // `client` is the Segment::client() of the buffer's host memory.
  absl::StatusOr<AdmittedUpload> AdmitUpload(const Caller& caller, const std::string& lease_id,
                                             uint32_t partition, const hal::TensorSpec& spec,
                                             const std::string& client = "");

 private:
  // Gives the workspace a partition for each of the lease's whose device is listed by now.
  void Furnish(const Lease& lease, Workspace& workspace);

  Lessor& lessor_;
  const Surroundings surroundings_;
  const bool log_calls_;
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<Workspace>> by_lease_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_WORKSPACES_H_
