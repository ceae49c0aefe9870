#include "server/rpc/job_from_api.h"

namespace devbroker::server {
namespace {

absl::StatusOr<QueueName> QueueOf(const v1::Queue& queue) {
  RETURN_IF_ERROR(RefusePlanned(
      {{"context_id", !queue.context_id().empty()}, {"member", queue.member() != 0}}));
  return QueueName{queue.lease_id(), queue.partition()};
}

absl::StatusOr<NonzeroRequest> RequestOf(const v1::NonzeroJob& job, NonzeroOutput coordinates) {
  if (!v1::NonzeroOutput_IsValid(job.output())) return NotSupported("that output");
  NonzeroRequest out{.output = coordinates, .dry_run = job.dry_run()};
  if (job.output() == v1::NONZERO_OUTPUT_BUFFER) out.output = NonzeroOutput::kBuffer;
  if (job.output() == v1::NONZERO_OUTPUT_COUNT) out.output = NonzeroOutput::kCount;
  if (job.has_queue()) {
    ASSIGN_OR_RETURN(out.target, QueueOf(job.queue()));
  } else {
    ASSIGN_OR_RETURN(out.target, ParseSelector(job.device()));
  }

  if (job.has_buffer()) {
    const v1::BufferView::Window& window = job.buffer().window();
    BufferView view{job.buffer().buffer_id(), window.element_offset()};
    if (job.buffer().has_window()) view.shape.emplace(window.shape().begin(), window.shape().end());
    out.input = std::move(view);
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

absl::StatusOr<SynchronizeTarget> FromApi(const v1::SynchronizeRequest& request) {
  if (request.has_lease_id()) return WholeLease{request.lease_id()};
  if (request.has_device_index()) return DeviceIndex{request.device_index()};
  SynchronizeTarget target;
  if (request.has_queue()) {
    ASSIGN_OR_RETURN(target, QueueOf(request.queue()));
  } else {
    ASSIGN_OR_RETURN(target, ParseSelector(request.device()));
  }
  return target;
}

absl::StatusOr<AdmittedJob> AdmitJob(Workspaces& workspaces, const Caller& caller,
                                     const v1::NonzeroJob& job, NonzeroOutput coordinates) {
  ASSIGN_OR_RETURN(const NonzeroRequest request, RequestOf(job, coordinates));
  ASSIGN_OR_RETURN(AdmittedJob admitted, workspaces.Admit(caller, request));
  if (job.has_tensor() && !job.dry_run()) {
    TensorWriter writer(admitted.job.spec, LayoutOf(job.tensor().spec()),
                        MemoryOf(admitted.job.host));
    RETURN_IF_ERROR(writer.Append(job.tensor().data()));
  }
  return admitted;
}

}  // namespace devbroker::server
