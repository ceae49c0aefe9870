#include "server/jobs/workspaces.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr const char* kMakeRoom = "delete a buffer or lease more memory";

// Some consecutive elements of a buffer, seen as a tensor.
struct Viewed {
  std::shared_ptr<Buffer> buffer;
  hal::TensorSpec spec;
};

absl::StatusOr<Viewed> View(const Workspace& workspace, const BufferView& view,
                            uint32_t partition) {
  ASSIGN_OR_RETURN(std::shared_ptr<Buffer> buffer, workspace.buffers.Find(view.buffer_id));
  const BufferInfo& whole = buffer->info();
  if (whole.partition != partition) {
    return Error(reason::kBadRequest, whole.id, " is on partition ", whole.partition,
                 ", and the job's queue is on partition ", partition);
  }
  ASSIGN_OR_RETURN(
      hal::TensorSpec spec,
      hal::TensorSpec::Create(whole.spec.type(), view.shape.value_or(whole.spec.shape())));
  if (view.element_offset > whole.spec.elements() ||
      spec.elements() > whole.spec.elements() - view.element_offset) {
    return Error(reason::kBadTensor, "a window of shape ", hal::FormatShape(spec.shape()),
                 " at element ", view.element_offset, " runs past the ",
                 Plural(whole.spec.elements(), "element"), " of ", whole.id);
  }
  return Viewed{std::move(buffer), std::move(spec)};
}

}  // namespace

absl::StatusOr<std::shared_ptr<Workspace>> Workspaces::Open(const Caller& caller,
                                                            const std::string& lease_id) {
  RETURN_IF_ERROR(lessor_.Authorize(caller, lease_id));
  const MutexLock lock(mutex_);
  const auto found = by_lease_.find(lease_id);
  if (found != by_lease_.end() && found->second->complete()) return found->second;

  // Asked under the lock: if the lease began to end a moment ago, Remove() has come and gone.
  ASSIGN_OR_RETURN(const Lease lease, lessor_.GetActive(caller, lease_id));
  std::shared_ptr<Workspace>& workspace = by_lease_[lease_id];
  if (workspace == nullptr) {
    workspace = std::make_shared<Workspace>(
        lease, std::make_shared<CallTrace>(surroundings_.clock, lease_id, log_calls_));
  }
  Furnish(lease, *workspace);
  return workspace;
}

void Workspaces::Furnish(const Lease& lease, Workspace& workspace) {
  for (uint32_t index = 0; index < lease.record.partitions.size(); ++index) {
    const PartitionRecord& record = lease.record.partitions[index];
    const Device* device = inventory().Find(record.device);
    if (device == nullptr || workspace.FindPartition(index).ok() ||
        !std::ranges::includes(device->unit_ids, record.resources.units)) {
      continue;
    }
    workspace.SetPartition(
        index, std::make_shared<Partition>(lessor_, surroundings_.strand, lease.record.id, index,
                                           *device, record.resources, workspace.trace));
  }
}

absl::StatusOr<std::shared_ptr<Partition>> Workspaces::OpenPartition(const Caller& caller,
                                                                     const std::string& lease_id,
                                                                     uint32_t partition) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Workspace> workspace, Open(caller, lease_id));
  return workspace->FindPartition(partition);
}

absl::StatusOr<Queue> Workspaces::OpenQueue(const Caller& caller, const QueueName& name) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Workspace> workspace, Open(caller, name.lease_id));
  return workspace->FindQueue(name);
}

absl::StatusOr<const Device*> Workspaces::DeviceInContext(const Caller& caller,
                                                          const std::string& lease_id,
                                                          uint32_t partition,
                                                          const std::string& context_id) {
  const absl::StatusOr<Queue> root = OpenQueue(caller, {lease_id, partition, context_id});
  if (HasReason(root.status(), reason::kNotInContext)) return nullptr;
  RETURN_IF_ERROR(root.status());
  return &root->partition().device();
}

void Workspaces::DeleteContext(const Caller& caller, const std::string& lease_id,
                               uint32_t partition, const std::string& context_id, Done deleted) {
  const absl::StatusOr<std::shared_ptr<Workspace>> opened = Open(caller, lease_id);
  if (!opened.ok()) return deleted(opened.status());
  const absl::StatusOr<std::shared_ptr<Partition>> found = (*opened)->FindPartition(partition);
  const absl::Status removed =
      found.ok() ? (*found)->contexts().Remove(context_id) : found.status();
  if (!removed.ok()) return deleted(removed);
  surroundings_.strand.Run(
      [workspace = *opened, home = *found, partition, deleted = std::move(deleted)] {
        for (const std::shared_ptr<Buffer>& buffer : workspace->buffers.OfPartition(partition)) {
          home->schedule().Tidy(*buffer);
        }
        deleted(absl::OkStatus());
      });
}

std::shared_ptr<Workspace> Workspaces::Remove(const std::string& lease_id) {
  const MutexLock lock(mutex_);
  auto node = by_lease_.extract(lease_id);
  return node.empty() ? nullptr : std::move(node.mapped());
}

absl::StatusOr<AdmittedJob> Workspaces::Admit(const Caller& caller, const NonzeroRequest& request) {
  NonzeroJob job{.output = request.output, .dry_run = request.dry_run, .client = request.client};
  AdmittedJob admitted{.owner = caller.name};
  const auto* queue = std::get_if<QueueName>(&request.target);
  const auto* view = std::get_if<BufferView>(&request.input);
  const bool keeps = request.output == NonzeroOutput::kBuffer;
  if (queue != nullptr) {
    ASSIGN_OR_RETURN(job.workspace, Open(caller, queue->lease_id));
    ASSIGN_OR_RETURN(admitted.target, job.workspace->FindQueue(*queue));
    if (keeps) RETURN_IF_ERROR(job.workspace->buffers.CheckRoom());
  } else if (view != nullptr || keeps) {
    return Error(reason::kBadRequest, "a job that reads or makes a buffer must name a lease");
  } else {
    RETURN_IF_ERROR(CheckUnbound(caller));
    admitted.target = std::get<Selector>(request.target);
  }

  if (view != nullptr) {
    ASSIGN_OR_RETURN(Viewed input, View(*job.workspace, *view, queue->partition));
    job.buffer = std::move(input.buffer);
    job.spec = std::move(input.spec);
    job.element_offset = view->element_offset;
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
    } else if (const Budget& budget = std::get<Queue>(admitted.target).partition().budget();
               bytes > budget.free()) {
      return budget.Refusal("the input", bytes, kMakeRoom);
    }
    ASSIGN_OR_RETURN(job.host, surroundings_.host_memory.Take(caller.name, bytes,
                                                              HostMemory::Fit::kWhole, job.client));
  }
  admitted.job = std::move(job);
  return admitted;
}

absl::StatusOr<AdmittedJob> Workspaces::Admit(const Caller& caller,
                                              const AddScalarRequest& request) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Workspace> workspace,
                   Open(caller, request.queue.lease_id));
  ASSIGN_OR_RETURN(Queue queue, workspace->FindQueue(request.queue));
  ASSIGN_OR_RETURN(Viewed viewed, View(*workspace, request.buffer, request.queue.partition));
  if (viewed.spec.type() != hal::DataType::kInt32) {
    return Error(reason::kBadTensor, "add_scalar takes int32, and ", viewed.buffer->info().id,
                 " holds ", hal::NameOf(viewed.spec.type()));
  }
  const hal::Range elements{request.buffer.element_offset, viewed.spec.elements()};
  return AdmittedJob{caller.name, std::move(queue),
                     AddScalarJob{std::move(viewed.buffer), elements, request.value}};
}

absl::StatusOr<AdmittedUpload> Workspaces::AdmitUpload(const Caller& caller,
                                                       const std::string& lease_id,
                                                       uint32_t partition,
                                                       const hal::TensorSpec& spec,
                                                       const std::string& client) {
  ASSIGN_OR_RETURN(std::shared_ptr<Workspace> workspace, Open(caller, lease_id));
  ASSIGN_OR_RETURN(const std::shared_ptr<Partition> home, workspace->FindPartition(partition));
  RETURN_IF_ERROR(workspace->buffers.CheckRoom());
  std::optional<Budget::Charge> charge = home->budget().Take(spec.bytes());
  if (!charge) return home->budget().Refusal("the buffer", spec.bytes(), kMakeRoom);
  std::shared_ptr<Segment> host;
  if (spec.bytes() > 0) {
    ASSIGN_OR_RETURN(host, surroundings_.host_memory.Take(caller.name, spec.bytes(),
                                                          HostMemory::Fit::kWhole, client));
  }
  auto buffer =
      std::make_shared<Buffer>(BufferInfo{workspace->buffers.NewId(), lease_id, partition, spec},
                               *std::move(charge), std::move(host));
  return AdmittedUpload{workspace, std::move(buffer), workspace->activity->Begin()};
}

}  // namespace devbroker::server
