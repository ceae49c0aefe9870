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

// What a lease has once it is used for jobs.
struct Workspace {
  // These fail unless the partition can run jobs.
  absl::StatusOr<std::shared_ptr<Partition>> FindPartition(uint32_t index) const;
  absl::StatusOr<Queue> FindQueue(const QueueName& name) const;

  std::string lease_id;
  // As in the lease; null where the device is not in the inventory. Never changes.
  std::vector<std::shared_ptr<Partition>> partitions;
  BufferTable buffers;
  std::shared_ptr<CallTrace> trace;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_WORKSPACE_H_
