#include "server/rpc/job_from_api.h"

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "server/rpc/from_api.h"

namespace devbroker::server {
namespace {

QueueName QueueOf(const v1::Queue& queue) {
  return {queue.lease_id(), queue.partition(), queue.context_id(), queue.sub_device_id()};
}

BufferView ViewOf(const v1::BufferView& view) {
  const v1::BufferView::Window& window = view.window();
  BufferView out{view.buffer_id(), window.element_offset()};
  if (view.has_window()) out.shape.emplace(window.shape().begin(), window.shape().end());
  return out;
}

absl::StatusOr<NonzeroRequest> RequestOf(const v1::NonzeroJob& job, NonzeroOutput coordinates,
                                         const Inventory& inventory) {
  if (!v1::NonzeroOutput_IsValid(job.output())) return NotSupported("that output");
  NonzeroRequest out{.output = coordinates, .dry_run = job.dry_run()};
  if (job.output() == v1::NONZERO_OUTPUT_BUFFER) out.output = NonzeroOutput::kBuffer;
  if (job.output() == v1::NONZERO_OUTPUT_COUNT) out.output = NonzeroOutput::kCount;
  if (job.has_queue()) {
    out.target = QueueOf(job.queue());
  } else {
    ASSIGN_OR_RETURN(out.target, ParseSelector(job.device(), inventory));
  }

  if (job.has_buffer()) {
    out.input = ViewOf(job.buffer());
  } else if (job.has_streamed()) {
    if (!job.dry_run() && coordinates != NonzeroOutput::kWindows) {
      return Error(reason::kBadRequest, "only StreamNonzero takes a streamed input");
    }
    ASSIGN_OR_RETURN(out.input, FromApi(job.streamed()));
  } else if (job.has_tensor()) {
    ASSIGN_OR_RETURN(const hal::TensorSpec spec, FromApi(job.tensor().spec()));
    if (!job.dry_run()) RETURN_IF_ERROR(CheckDataSize(spec, job.tensor().data().size()));
    out.input = spec;
  } else {
    return Error(reason::kBadRequest, "the job has no input");
  }
  return out;
}

}  // namespace

absl::StatusOr<hal::TensorSpec> FromApi(const v1::TensorSpec& spec) {
  ASSIGN_OR_RETURN(const hal::DataType type, hal::DataTypeNumbered(spec.data_type()));
  return hal::TensorSpec::Create(type, {spec.shape().begin(), spec.shape().end()});
}

absl::StatusOr<SynchronizeTarget> FromApi(const v1::SynchronizeRequest& request,
                                          const Inventory& inventory) {
  if (request.has_lease_id()) return WholeLease{request.lease_id()};
  if (request.has_device_index()) return DeviceIndex{request.device_index()};
  if (request.has_queue()) return QueueOf(request.queue());
  SynchronizeTarget target;
  ASSIGN_OR_RETURN(target, ParseSelector(request.device(), inventory));
  return target;
}

absl::StatusOr<AdmittedJob> AdmitJob(Workspaces& workspaces, const Caller& caller,
                                     const v1::NonzeroJob& job, NonzeroOutput coordinates,
                                     const std::string& client) {
  ASSIGN_OR_RETURN(NonzeroRequest request, RequestOf(job, coordinates, workspaces.inventory()));
  request.client = client;
  ASSIGN_OR_RETURN(AdmittedJob admitted, workspaces.Admit(caller, request));
  if (job.has_tensor() && !job.dry_run()) {
    RETURN_IF_ERROR(InputWriter(admitted, job.tensor().spec()).Append(job.tensor().data()));
  }
  return admitted;
}

absl::StatusOr<AdmittedJob> AdmitJob(Workspaces& workspaces, const Caller& caller,
                                     const v1::AddScalarJob& job) {
  if (!job.has_queue() || !job.has_buffer()) {
    return Error(reason::kBadRequest, "an add_scalar job needs a lease's queue and a buffer");
  }
  return workspaces.Admit(
      caller, AddScalarRequest{QueueOf(job.queue()), ViewOf(job.buffer()), job.value()});
}

absl::StatusOr<AdmittedJob> AdmitJob(Workspaces& workspaces, const Caller& caller,
                                     const v1::RunJobsRequest& request) {
  if (request.has_add_scalar()) return AdmitJob(workspaces, caller, request.add_scalar());
  return AdmitJob(workspaces, caller, request.nonzero(), NonzeroOutput::kOneWindow);
}

TensorWriter InputWriter(const AdmittedJob& admitted, const v1::TensorSpec& sent_as) {
  const auto& job = std::get<NonzeroJob>(admitted.job);
  return {job.spec, LayoutOf(sent_as), MemoryOf(job.host)};
}

}  // namespace devbroker::server
