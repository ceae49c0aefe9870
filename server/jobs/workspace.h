#ifndef DEVBROKER_SERVER_JOBS_WORKSPACE_H_
#define DEVBROKER_SERVER_JOBS_WORKSPACE_H_

#include <memory>
#include <vector>

#include "server/jobs/buffer_table.h"
#include "server/jobs/partition.h"

namespace devbroker::server {

// What a lease has once it is used for jobs.
struct Workspace {
  // As in the lease; null where the device is not in the inventory. Never changes.
  std::vector<std::shared_ptr<Partition>> partitions;
  BufferTable buffers;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_WORKSPACE_H_
