#ifndef DEVBROKER_SERVER_JOBS_WORKSPACE_H_
#define DEVBROKER_SERVER_JOBS_WORKSPACE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/jobs/buffer_table.h"
#include "server/jobs/partition.h"
#include "server/jobs/queue.h"

namespace devbroker::server {

// What a lease has once it is used for jobs. Thread-safe.
class Workspace {
 public:
  Workspace(const Lease& lease, std::shared_ptr<CallTrace> trace);

  // These fail unless the partition can run jobs.
  absl::StatusOr<std::shared_ptr<Partition>> FindPartition(uint32_t index) const;
  absl::StatusOr<Queue> FindQueue(const QueueName& name) const;

  // As in the lease; null where the device has yet to be listed.
  std::vector<std::shared_ptr<Partition>> partitions() const;
  bool complete() const;
  void SetPartition(uint32_t index, std::shared_ptr<Partition> partition);

  const std::string lease_id;
  const std::shared_ptr<Activity> activity;
  const std::shared_ptr<CallTrace> trace;
  BufferTable buffers;

 private:
  mutable Mutex mutex_;
  std::vector<std::shared_ptr<Partition>> partitions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_WORKSPACE_H_
