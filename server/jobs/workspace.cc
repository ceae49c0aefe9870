#include "server/jobs/workspace.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {

Workspace::Workspace(const Lease& lease, std::shared_ptr<CallTrace> trace)
    : lease_id(lease.record.id),
      activity(lease.activity),
      trace(std::move(trace)),
      buffers(lease.restored),
      partitions_(lease.record.partitions.size()) {}

std::vector<std::shared_ptr<Partition>> Workspace::partitions() const {
  const MutexLock lock(mutex_);
  return partitions_;
}

bool Workspace::complete() const {
  const MutexLock lock(mutex_);
  return std::count(partitions_.begin(), partitions_.end(), nullptr) == 0;
}

void Workspace::SetPartition(uint32_t index, std::shared_ptr<Partition> partition) {
  const MutexLock lock(mutex_);
  partitions_[index] = std::move(partition);
}

absl::StatusOr<std::shared_ptr<Partition>> Workspace::FindPartition(uint32_t index) const {
  const MutexLock lock(mutex_);
  if (index >= partitions_.size()) {
    return Error(reason::kBadRequest, lease_id, " has ", Plural(partitions_.size(), "partition"),
                 ", so none with the index ", index);
  }
  if (partitions_[index] == nullptr) {
    return Error(reason::kDeviceLost,
                 "the driver of the lease's device failed to list it; see `devbroker devices`");
  }
  return partitions_[index];
}

absl::StatusOr<Queue> Workspace::FindQueue(const QueueName& name) const {
  ASSIGN_OR_RETURN(std::shared_ptr<Partition> partition, FindPartition(name.partition));
  ASSIGN_OR_RETURN(std::shared_ptr<Context> context, partition->contexts().Find(name.context_id));
  const std::vector<ContextInfo::Member>& members = context->info().members;
  const auto member =
      std::ranges::find(members, name.sub_device_id, &ContextInfo::Member::sub_device_id);
  if (member == members.end()) {
    return Error(reason::kNotInContext,
                 name.sub_device_id.empty() ? "the partition" : Quote(name.sub_device_id),
                 " has no queue in ",
                 name.context_id.empty() ? "the default context" : name.context_id,
                 ", of which it is not a member; make a context that has it");
  }
  const auto index = static_cast<uint32_t>(member - members.begin());
  return Queue(std::move(partition), std::move(context), index, activity->Begin());
}

}  // namespace devbroker::server
