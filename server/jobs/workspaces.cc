#include "server/jobs/workspaces.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr const char* kMakeRoom = "delete a buffer or lease more memory";

absl::Status UseBuffer(const BufferView& view, const QueueName& queue, NonzeroJob& job) {
  ASSIGN_OR_RETURN(job.buffer, job.workspace->buffers.Find(view.buffer_id));
  const BufferInfo& whole = job.buffer->info;
  if (whole.partition != queue.partition) {
    return Error(reason::kBadRequest, whole.id, " is on partition ", whole.partition,
                 ", and the job's queue is on partition ", queue.partition);
  }
  ASSIGN_OR_RETURN(job.spec, hal::TensorSpec::Create(whole.spec.type(),
                                                     view.shape.value_or(whole.spec.shape())));
  if (view.element_offset > whole.spec.elements() ||
      job.spec.elements() > whole.spec.elements() - view.element_offset) {
    return Error(reason::kBadTensor, "a window of shape ", hal::FormatShape(job.spec.shape()),
                 " at element ", view.element_offset, " runs past the ",
                 Plural(whole.spec.elements(), "element"), " of ", whole.id);
  }
  job.buffer_offset = view.element_offset * hal::WidthOf(job.spec.type());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Workspace>> Workspaces::Open(const Caller& caller,
                                                            const std::string& lease_id) {
  ASSIGN_OR_RETURN(const Lease lease, lessor_.GetActive(caller, lease_id));
  const MutexLock lock(mutex_);
  if (const auto found = by_lease_.find(lease_id); found != by_lease_.end()) return found->second;

  // If the lease began to end a moment ago, Remove() has come and gone.
  RETURN_IF_ERROR(lessor_.CheckActive(lease_id));
  auto workspace = std::make_shared<Workspace>();
  for (const PartitionRecord& record : lease.record.partitions) {
    const Device* device = inventory_.Find(record.device);
    workspace->partitions.push_back(
        device == nullptr
            ? nullptr
            : std::make_shared<Partition>(lessor_, strand_, lease_id, *device, record.resources));
  }
  return by_lease_[lease_id] = std::move(workspace);
}

absl::StatusOr<std::shared_ptr<Workspace>> Workspaces::Open(const Caller& caller,
                                                            const QueueName& queue) {
  ASSIGN_OR_RETURN(std::shared_ptr<Workspace> workspace, Open(caller, queue.lease_id));
  if (queue.partition >= workspace->partitions.size()) {
    return Error(reason::kBadRequest, queue.lease_id, " has ",
                 Plural(workspace->partitions.size(), "partition"), ", so none with the index ",
                 queue.partition);
  }
  if (workspace->partitions[queue.partition] == nullptr) {
    return Error(reason::kDeviceLost,
                 "the driver of the lease's device failed to list it; see `devbroker devices`");
  }
  return workspace;
}

std::shared_ptr<Workspace> Workspaces::Remove(const std::string& lease_id) {
  const MutexLock lock(mutex_);
  auto node = by_lease_.extract(lease_id);
  return node.empty() ? nullptr : std::move(node.mapped());
}

absl::StatusOr<AdmittedJob> Workspaces::Admit(const Caller& caller, const NonzeroRequest& request) {
  NonzeroJob job{.output = request.output, .dry_run = request.dry_run};
  const auto* queue = std::get_if<QueueName>(&request.target);
  const auto* view = std::get_if<BufferView>(&request.input);
  const bool keeps = request.output == NonzeroOutput::kBuffer;
  if (queue != nullptr) {
    ASSIGN_OR_RETURN(job.workspace, Open(caller, *queue));
    if (keeps) RETURN_IF_ERROR(job.workspace->buffers.CheckRoom());
  } else if (view != nullptr || keeps) {
    return Error(reason::kBadRequest, "a job that reads or makes a buffer must name a lease");
  }

  if (view != nullptr) {
    RETURN_IF_ERROR(UseBuffer(*view, *queue, job));
  } else {
    job.spec = std::get<hal::TensorSpec>(request.input);
  }
  if (int64_t worst_case = 0;
      __builtin_mul_overflow(job.spec.elements(), job.spec.coordinate_bytes(), &worst_case)) {
    return Error(reason::kBadTensor, "the coordinates of shape ",
                 hal::FormatShape(job.spec.shape()), " could take 2^63 bytes or more");
  }

  if (const uint64_t bytes = job.spec.bytes(); view == nullptr && !job.dry_run && bytes > 0) {
    if (queue == nullptr) {
      RETURN_IF_ERROR(lessor_.CheckLoan({caller.name, std::get<Selector>(request.target), bytes}));
    } else if (const Budget& budget = job.workspace->partitions[queue->partition]->budget();
               bytes > budget.free()) {
      return budget.Refusal("the input", bytes, kMakeRoom);
    }
    ASSIGN_OR_RETURN(job.host, host_memory_.Take(caller.name, bytes));
  }
  return AdmittedJob{caller.name, request.target, std::move(job)};
}

absl::StatusOr<AdmittedUpload> Workspaces::AdmitUpload(const Caller& caller, const QueueName& queue,
                                                       const hal::TensorSpec& spec) {
  ASSIGN_OR_RETURN(std::shared_ptr<Workspace> workspace, Open(caller, queue));
  RETURN_IF_ERROR(workspace->buffers.CheckRoom());
  Budget& budget = workspace->partitions[queue.partition]->budget();
  std::optional<Budget::Charge> charge = budget.Take(spec.bytes());
  if (!charge) return budget.Refusal("the buffer", spec.bytes(), kMakeRoom);
  auto buffer = std::make_shared<Buffer>(
      BufferInfo{RandomId("buffer"), queue.lease_id, queue.partition, spec}, *std::move(charge));
  if (spec.bytes() > 0) {
    ASSIGN_OR_RETURN(buffer->host, host_memory_.Take(caller.name, spec.bytes()));
  }
  return AdmittedUpload{std::move(workspace), std::move(buffer)};
}

}  // namespace devbroker::server
