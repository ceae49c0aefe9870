#include "server/rpc/transfer_stream.h"

#include <memory>
#include <utility>

#include "base/error.h"
#include "base/packet.h"
#include "base/status_macros.h"
#include "server/rpc/job_from_api.h"
#include "server/rpc/task_stream.h"
#include "server/rpc/to_api.h"

namespace devbroker::server {
namespace {

absl::Status CheckLayout(const v1::TensorSpec& spec) {
  if (!spec.column_major() && !spec.big_endian()) return absl::OkStatus();
  return Error(reason::kNotSupported, "shared memory holds only row-major, little-endian data");
}

absl::Status OutOfOrder() {
  return Error(reason::kBadRequest,
               "Transfer takes `start`, then one `done` for each `input` and `output`");
}

class TransferStream final : public TaskStream<TransferReactor, v1::TransferResponse> {
 public:
  TransferStream(Dispatcher& dispatcher, Worker& pager, absl::StatusOr<Visitor> caller,
                 ClaimCompanion claim)
      : dispatcher_(dispatcher),
        pager_(pager),
        caller_(std::move(caller)),
        claim_(std::move(claim)) {}

 private:
  using Work = v1::TransferRequest::Start;

  void Begin() override { caller_.ok() ? StartRead(&request_) : Close(caller_.status()); }

  void OnReadDone(bool ok) override {
    Post([this, ok] {
      if (closed()) return;
      CloseIfFailed(!ok ? OutOfOrder() : companion_ == nullptr ? Open() : TakeBack());
    });
  }

  void CloseIfFailed(const absl::Status& status) {
    if (!status.ok()) Close(status);
  }

  absl::Status Open() {
    if (!request_.has_start()) return OutOfOrder();
    const Work work = std::move(*request_.mutable_start());
    ASSIGN_OR_RETURN(companion_, claim_(work.ticket()));
    // What a token was given stays in its holder's hands after it is revoked, or its lease ends.
    const std::string client =
        caller_->token_id.empty() ? "local " + caller_->name : caller_->token_id;
    work_ = work.work_case();
    if (work.has_download()) {
      ASSIGN_OR_RETURN(std::shared_ptr<Task> task,
                       dispatcher_.Download(*caller_, work.download().lease_id(),
                                            work.download().buffer_id(), listener(), client));
      Follow(std::move(task));
      return absl::OkStatus();
    }
    if (work.has_upload()) {
      const v1::UploadBufferRequest::Header& header = work.upload();
      RETURN_IF_ERROR(CheckLayout(header.spec()));
      ASSIGN_OR_RETURN(const hal::TensorSpec spec, FromApi(header.spec()));
      ASSIGN_OR_RETURN(upload_, dispatcher_.workspaces().AdmitUpload(
                                    *caller_, header.lease_id(), header.partition(), spec, client));
      return AskForInput(upload_.buffer->host(), spec.bytes());
    }
    RETURN_IF_ERROR(CheckLayout(work.nonzero().streamed()));
    ASSIGN_OR_RETURN(admitted_, AdmitJob(dispatcher_.workspaces(), *caller_, work.nonzero(),
                                         NonzeroOutput::kWindows, client));
    const auto& job = std::get<NonzeroJob>(admitted_.job);
    return AskForInput(work.nonzero().has_streamed() ? job.host : nullptr, job.spec.bytes());
  }

  // A client that was first to touch the pages would be charged for them, past its own cgroup's
  // limit perhaps. So it is asked only once they exist. They come in steps, so that calls take
  // turns.
  absl::Status AskForInput(const std::shared_ptr<Segment>& input, uint64_t bytes) {
    if (input == nullptr) return UseInput();
    if (upload_.workspace != nullptr) RETURN_IF_ERROR(upload_.workspace->buffers.CheckRoom());
    if (input->populated() < bytes) {
      pager_.Post([this, self = shared_from_this(), input, bytes] {
        input->Populate(input->populated() + 1);
        Post([this, input, bytes] {
          if (!closed()) CloseIfFailed(AskForInput(input, bytes));
        });
      });
      return absl::OkStatus();
    }
    v1::TransferResponse response;
    RETURN_IF_ERROR(Lend(input, bytes, *response.mutable_input()));
    awaiting_input_ = true;
    Send(std::move(response));
    return absl::OkStatus();
  }

  absl::Status UseInput() {
    if (work_ != Work::kUpload) {
      Follow(dispatcher_.Run(std::exchange(admitted_, {}), listener()));
      return absl::OkStatus();
    }
    const AdmittedUpload upload = std::exchange(upload_, {});
    RETURN_IF_ERROR(upload.workspace->buffers.Add(upload.buffer));
    v1::TransferResponse response;
    *response.mutable_buffer() = ToApi(upload.buffer->info());
    Send(std::move(response), /*last=*/true);
    return absl::OkStatus();
  }

  absl::Status Lend(const std::shared_ptr<Segment>& segment, uint64_t bytes,
                    v1::SharedBytes& message) {
    message.set_size_bytes(bytes);
    message.set_new_file(std::exchange(last_shared_id_, segment->id()) != segment->id());
    if (message.new_file()) {
      if (const absl::Status sent = SendPacket(companion_->get(), "m", segment->fd()); !sent.ok()) {
        return Error(reason::kBadRequest, "the companion connection failed: ", sent.message());
      }
    }
    lent_ = segment;
    Pause();
    StartRead(&request_);
    return absl::OkStatus();
  }

  absl::Status TakeBack() {
    if (!request_.has_done()) return OutOfOrder();
    lent_ = nullptr;
    Proceed();
    return std::exchange(awaiting_input_, false) ? UseInput() : absl::OkStatus();
  }

  void FillOpening(const JobReport& job, v1::TransferResponse& response) override {
    if (job.nonzero) {
      *response.mutable_counted() = ToApi(*job.nonzero);
    } else if (job.buffer) {
      *response.mutable_buffer() = ToApi(*job.buffer);
    }
  }

  absl::Status FillWindow(Window& window, v1::TransferResponse& response) override {
    return Lend(window.segment, std::exchange(window.bytes, {}).size(), *response.mutable_output());
  }

  bool FillClosing(const JobReport& job, v1::TransferResponse& response) override {
    *response.mutable_job() = ToApi(job);
    return work_ != Work::kDownload;
  }

  void Release() override {
    companion_ = nullptr;  // First, so that a client can tell whether what it read was whole.
    if (lent_ != nullptr) std::exchange(lent_, nullptr)->Spoil();
    upload_ = {};
    admitted_ = {};
  }

  Dispatcher& dispatcher_;
  Worker& pager_;
  const absl::StatusOr<Visitor> caller_;
  const ClaimCompanion claim_;
  v1::TransferRequest request_;
  Companion companion_;
  Work::WorkCase work_ = Work::WORK_NOT_SET;
  AdmittedUpload upload_;
  AdmittedJob admitted_;
  std::shared_ptr<Segment> lent_;  // Until the client is done with it.
  uint64_t last_shared_id_ = 0;
  bool awaiting_input_ = false;
};

}  // namespace

TransferReactor* StartTransfer(Dispatcher& dispatcher, Worker& pager,
                               absl::StatusOr<Visitor> caller, ClaimCompanion claim) {
  return TransferStream::Start<TransferStream>(dispatcher, pager, std::move(caller),
                                               std::move(claim));
}

}  // namespace devbroker::server
