#include <optional>

#include "base/status_macros.h"
#include "devbroker/v1/buffer.grpc.pb.h"
#include "server/rpc/job_from_api.h"
#include "server/rpc/paging.h"
#include "server/rpc/services.h"
#include "server/rpc/task_stream.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

using UploadReactor = grpc::ServerReadReactor<v1::UploadBufferRequest>;
using DownloadReactor = grpc::ServerWriteReactor<v1::DownloadBufferResponse>;

// Has one read in flight at a time, and so needs no lock. Owns itself.
class UploadStream final : public UploadReactor {
 public:
  UploadStream(Workspaces& workspaces, const CallContext& context, absl::StatusOr<Caller> caller,
               v1::UploadBufferResponse& response)
      : workspaces_(workspaces),
        context_(context),
        caller_(std::move(caller)),
        response_(response) {
    caller_.ok() ? StartRead(&request_) : Close(caller_.status());
  }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return Close(Complete());
    const absl::Status status = Take();
    status.ok() ? StartRead(&request_) : Close(status);
  }

  void OnDone() override { delete this; }

  absl::Status Take() {
    if (writer_ && request_.has_chunk()) {
      RETURN_IF_ERROR(upload_.workspace->buffers.CheckRoom());  // Fails once the lease has ended.
      return writer_->Append(request_.chunk());
    }
    if (writer_ || !request_.has_header()) return OutOfOrder();
    const v1::UploadBufferRequest::Header& header = request_.header();
    ASSIGN_OR_RETURN(const hal::TensorSpec spec, FromApi(header.spec()));
    ASSIGN_OR_RETURN(
        upload_, workspaces_.AdmitUpload(*caller_, header.lease_id(), header.partition(), spec));
    writer_.emplace(spec, LayoutOf(header.spec()), MemoryOf(upload_.buffer->host()));
    return absl::OkStatus();
  }

  absl::Status Complete() {
    if (context_.IsCancelled()) return CancelledError();
    if (!writer_) return OutOfOrder();
    RETURN_IF_ERROR(writer_->Finish());
    *response_.mutable_buffer() = ToApi(upload_.buffer->info());
    return upload_.workspace->buffers.Add(upload_.buffer);
  }

  void Close(const absl::Status& status) {
    upload_ = {};  // Before the caller hears, so that its retry finds the room.
    Finish(ToGrpcStatus(status));
  }

  static absl::Status OutOfOrder() {
    return Error(reason::kBadRequest, "an upload is one header, then chunks");
  }

  Workspaces& workspaces_;
  const CallContext& context_;
  const absl::StatusOr<Caller> caller_;
  v1::UploadBufferResponse& response_;
  v1::UploadBufferRequest request_;
  AdmittedUpload upload_;
  std::optional<TensorWriter> writer_;
};

class DownloadStream final : public TaskStream<DownloadReactor, v1::DownloadBufferResponse> {
 public:
  DownloadStream(Dispatcher& dispatcher, absl::StatusOr<Caller> caller,
                 v1::DownloadBufferRequest request)
      : dispatcher_(dispatcher), caller_(std::move(caller)), request_(std::move(request)) {}

 private:
  void Begin() override {
    if (!caller_.ok()) return Close(caller_.status());
    const absl::StatusOr<std::shared_ptr<Task>> task =
        dispatcher_.Download(*caller_, request_.lease_id(), request_.buffer_id(), listener());
    task.ok() ? Follow(*task) : Close(task.status());
  }

  void FillOpening(const JobReport& job, v1::DownloadBufferResponse& response) override {
    if (job.buffer) *response.mutable_buffer() = ToApi(*job.buffer);
  }

  bool FillClosing(const JobReport& /*job*/, v1::DownloadBufferResponse& /*response*/) override {
    return false;
  }

  Dispatcher& dispatcher_;
  const absl::StatusOr<Caller> caller_;
  const v1::DownloadBufferRequest request_;
};

class BufferService final : public BrokerService<v1::BufferService> {
 public:
  using BrokerService::BrokerService;

  UploadReactor* UploadBuffer(CallContext* context, v1::UploadBufferResponse* response) override {
    return new UploadStream(workspaces(), *context,
                            gate().Admit(context, v1::UploadBufferRequest()), *response);
  }

  DownloadReactor* DownloadBuffer(CallContext* context,
                                  const v1::DownloadBufferRequest* request) override {
    return DownloadStream::Start<DownloadStream>(broker().dispatcher,
                                                 gate().Admit(context, *request), *request);
  }

  UnaryReactor* ListBuffers(CallContext* context, const v1::ListBuffersRequest* request,
                            v1::ListBuffersResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) -> absl::Status {
      ASSIGN_OR_RETURN(const auto workspace, workspaces().Open(caller, request->lease_id()));
      response->set_next_page_token(FillPage(
          workspace->buffers.List(request->page_token(), ItemsToFetch(request->page_size())),
          request->page_size(), *response->mutable_buffers(),
          [](const BufferInfo& last) { return last.id; }));
      return absl::OkStatus();
    });
  }

  UnaryReactor* DeleteBuffer(CallContext* context, const v1::DeleteBufferRequest* request,
                             v1::DeleteBufferResponse* /*response*/) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) -> absl::Status {
      ASSIGN_OR_RETURN(const auto workspace, workspaces().Open(caller, request->lease_id()));
      return workspace->buffers.Remove(request->buffer_id());
    });
  }

 private:
  Workspaces& workspaces() const { return broker().dispatcher.workspaces(); }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeBufferService(Broker broker, Gate& gate) {
  return std::make_unique<BufferService>(std::move(broker), gate);
}

}  // namespace devbroker::server
