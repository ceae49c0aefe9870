#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/support/proto_buffer_reader.h>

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

// Uploads come unparsed, since Protobuf would copy each chunk once more.
struct WithRawUploads {
  using CallbackService =
      v1::BufferService::WithRawCallbackMethod_UploadBuffer<v1::BufferService::CallbackService>;
};

using UploadReactor = grpc::ServerReadReactor<grpc::ByteBuffer>;
using DownloadReactor = grpc::ServerWriteReactor<v1::DownloadBufferResponse>;

// Gives `writer` the data of a message that is a chunk and nothing else, from where that lies.
// Nothing for any other message.
std::optional<absl::Status> AppendIfChunk(grpc::ByteBuffer& message, TensorWriter& writer) {
  constexpr uint32_t kLengthDelimited = 2;
  grpc::ProtoBufferReader pieces(&message);
  google::protobuf::io::CodedInputStream input(&pieces);
  uint64_t bytes = 0;
  if (input.ReadTag() != (v1::UploadBufferRequest::kChunkFieldNumber << 3 | kLengthDelimited) ||
      !input.ReadVarint64(&bytes) || bytes != message.Length() - input.CurrentPosition()) {
    return std::nullopt;
  }
  const void* data = nullptr;
  for (int size = 0; input.GetDirectBufferPointer(&data, &size); input.Skip(size)) {
    RETURN_IF_ERROR(writer.Append({static_cast<const char*>(data), static_cast<size_t>(size)}));
  }
  return absl::OkStatus();
}

// Has one read in flight at a time, and so needs no lock. Owns itself.
class UploadStream final : public UploadReactor {
 public:
  UploadStream(Workspaces& workspaces, const CallContext& context, absl::StatusOr<Caller> caller,
               grpc::ByteBuffer& response)
      : workspaces_(workspaces),
        context_(context),
        caller_(std::move(caller)),
        response_(response) {
    caller_.ok() ? StartRead(&message_) : Close(caller_.status());
  }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return Close(Complete());
    const absl::Status status = Take();
    status.ok() ? StartRead(&message_) : Close(status);
  }

  void OnDone() override { delete this; }

  absl::Status Take() {
    // This fails once the lease has ended.
    if (writer_) RETURN_IF_ERROR(upload_.workspace->buffers.CheckRoom());
    if (in_pieces_) {
      if (const std::optional<absl::Status> taken = AppendIfChunk(message_, *writer_))
        return *taken;
    }
    v1::UploadBufferRequest request;
    if (!grpc::SerializationTraits<v1::UploadBufferRequest>::Deserialize(&message_, &request)
             .ok()) {
      return Error(reason::kBadRequest, "a message is not an UploadBufferRequest");
    }
    if (writer_ && request.has_chunk()) return writer_->Append(request.chunk());
    if (writer_ || !request.has_header()) return OutOfOrder();
    const v1::UploadBufferRequest::Header& header = request.header();
    in_pieces_ = !header.spec().column_major();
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
    v1::UploadBufferResponse response;
    *response.mutable_buffer() = ToApi(upload_.buffer->info());
    const grpc::Slice bytes(response.SerializeAsString());
    response_ = grpc::ByteBuffer(&bytes, 1);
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
  grpc::ByteBuffer& response_;
  grpc::ByteBuffer message_;
  bool in_pieces_ = false;  // Transposing is faster on whole chunks.
  AdmittedUpload upload_;
  std::optional<TensorWriter> writer_;
};

class DownloadStream final : public ChunkStream<DownloadReactor, v1::DownloadBufferResponse> {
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

class BufferService final : public BrokerService<WithRawUploads> {
 public:
  using BrokerService::BrokerService;

  UploadReactor* UploadBuffer(CallContext* context, grpc::ByteBuffer* response) override {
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
