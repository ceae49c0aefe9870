#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>

#include <optional>
#include <stop_token>
#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/stubs.h"

namespace devbroker::internal {
namespace {

absl::Status BrokenStream() {
  return absl::InternalError("the daemon's answer does not match the size that it announced");
}

// Sends `first`, then `data` if there is any, and closes the sending side. A write fails once the
// daemon has ended the call, and Finish() then says why; so only an error of `data` is returned.
template <typename Request, typename Stream>
absl::Status Send(Stream& stream, const Request& first, ChunkReader* data,
                  const ProgressCallback& progress) {
  if (!stream.Write(first)) return absl::OkStatus();
  Request request;
  while (data != nullptr && data->left_bytes() > 0) {
    RETURN_IF_ERROR(data->Read(kChunkBytes, *request.mutable_chunk()));
    if (!stream.Write(request)) return absl::OkStatus();
    if (progress) {
      progress({Progress::Direction::kSending, data->total_bytes() - data->left_bytes(),
                data->total_bytes()});
    }
  }
  stream.WritesDone();
  return absl::OkStatus();
}

// Passes chunks on to a sink, and never more than the announced size.
class Receiver {
 public:
  Receiver(const Sink& sink, const ProgressCallback& progress) : sink_(sink), progress_(progress) {}

  void Expect(uint64_t bytes) { state_.total_bytes = bytes; }
  bool complete() const { return state_.done_bytes == state_.total_bytes; }

  absl::Status Take(const std::string& chunk) {
    if (chunk.size() > state_.total_bytes - state_.done_bytes) return BrokenStream();
    if (chunk.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(sink_(chunk));
    state_.done_bytes += chunk.size();
    if (progress_) progress_(state_);
    return absl::OkStatus();
  }

 private:
  const Sink& sink_;
  const ProgressCallback& progress_;
  Progress state_{.direction = Progress::Direction::kReceiving};
};

// Ends a call. `own` is a failure on this side, which cancels the call and outranks its status.
template <typename Stream>
absl::Status Finish(const Channel& channel, grpc::ClientContext& context, Stream& stream,
                    const absl::Status& own) {
  if (!own.ok()) context.TryCancel();
  const grpc::Status status = stream.Finish();
  return own.ok() ? channel.Explain(status) : own;
}

// It always has one operation under way, so a Read() can give up waiting.
template <typename Message>
class CallFeed final : public Feed<Message> {
 public:
  template <typename Stub, typename Start, typename Request>
  CallFeed(const Channel& channel, Stub& stub, Start start, const Request& request,
           absl::Duration timeout)
      : channel_(channel) {
    channel.PrepareStream(context_, timeout);
    stream_ = (stub.*start)(&context_, request, &events_, this);
  }
  CallFeed(const CallFeed&) = delete;
  CallFeed& operator=(const CallFeed&) = delete;

  ~CallFeed() override {
    context_.TryCancel();
    events_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; events_.Next(&tag, &ok);) {
    }
  }

  std::optional<absl::StatusOr<Message>> Read(absl::Duration timeout,
                                              const std::stop_token& stop) override {
    const std::stop_callback cancel(stop, [this] { context_.TryCancel(); });
    const auto deadline = absl::ToChronoTime(absl::Now() + timeout);
    void* tag = nullptr;
    bool ok = false;
    while (events_.AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT) {
      const Step done = std::exchange(step_, ok ? Step::kRead : Step::kFinish);
      if (done == Step::kFinish) {
        if (stop.stop_requested()) return absl::CancelledError("the call was stopped");
        if (status_.ok()) status_ = grpc::Status(grpc::UNAVAILABLE, "the daemon closed the call");
        return channel_.Explain(status_);
      }
      if (!ok) {
        stream_->Finish(&status_, this);
        continue;
      }
      Message message = std::exchange(incoming_, {});
      stream_->Read(&incoming_, this);
      if (done == Step::kRead) return message;
    }
    return std::nullopt;
  }

 private:
  enum class Step : uint8_t { kStart, kRead, kFinish };

  const Channel& channel_;
  Step step_ = Step::kStart;
  Message incoming_;
  grpc::Status status_;
  grpc::CompletionQueue events_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReader<Message>> stream_;
};

}  // namespace

std::unique_ptr<Feed<v1::HoldLeaseResponse>> Connection::Follow(const v1::HoldLeaseRequest& request,
                                                                absl::Duration timeout) const {
  return std::make_unique<CallFeed<v1::HoldLeaseResponse>>(stubs_->lease_channel, stubs_->leases,
                                                           &v1::LeaseService::Stub::AsyncHoldLease,
                                                           request, timeout);
}

std::unique_ptr<Feed<v1::WatchLeaseResponse>> Connection::Follow(
    const v1::WatchLeaseRequest& request, absl::Duration timeout) const {
  return std::make_unique<CallFeed<v1::WatchLeaseResponse>>(
      stubs_->lease_channel, stubs_->leases, &v1::LeaseService::Stub::AsyncWatchLease, request,
      timeout);
}

std::unique_ptr<Feed<v1::OccupyLeaseResponse>> Connection::Follow(
    const v1::OccupyLeaseRequest& request, absl::Duration timeout) const {
  return std::make_unique<CallFeed<v1::OccupyLeaseResponse>>(
      stubs_->lease_channel, stubs_->leases, &v1::LeaseService::Stub::AsyncOccupyLease, request,
      timeout);
}

std::unique_ptr<Feed<v1::WatchDecisionsResponse>> Connection::Follow(
    const v1::WatchDecisionsRequest& request, absl::Duration timeout) const {
  return std::make_unique<CallFeed<v1::WatchDecisionsResponse>>(
      stubs_->main, stubs_->decisions, &v1::DecisionService::Stub::AsyncWatchDecisions, request,
      timeout);
}

std::unique_ptr<Feed<v1::DrainDeviceResponse>> Connection::Follow(
    const v1::DrainDeviceRequest& request) const {
  return std::make_unique<CallFeed<v1::DrainDeviceResponse>>(
      stubs_->main, stubs_->admin, &v1::AdminService::Stub::AsyncDrainDevice, request,
      absl::InfiniteDuration());
}

absl::StatusOr<v1::Buffer> Connection::Upload(const v1::UploadBufferRequest::Header& header,
                                              ChunkReader& data,
                                              const TransferOptions& options) const {
  grpc::ClientContext context;
  stubs_->main.Prepare(context, options.timeout);
  v1::UploadBufferRequest first;
  *first.mutable_header() = header;
  v1::UploadBufferResponse response;
  const auto stream = stubs_->buffers.UploadBuffer(&context, &response);
  const absl::Status own = Send(*stream, first, &data, options.progress);
  RETURN_IF_ERROR(Finish(stubs_->main, context, *stream, own));
  return std::move(*response.mutable_buffer());
}

absl::Status Connection::Download(const v1::Buffer& buffer, const Sink& sink,
                                  const TransferOptions& options) const {
  grpc::ClientContext context;
  stubs_->main.Prepare(context, options.timeout);
  v1::DownloadBufferRequest request;
  request.set_lease_id(buffer.lease_id());
  request.set_buffer_id(buffer.id());
  const auto stream = stubs_->buffers.DownloadBuffer(&context, request);

  Receiver receiver(sink, options.progress);
  receiver.Expect(buffer.size_bytes());
  absl::Status own;
  for (v1::DownloadBufferResponse response; own.ok() && stream->Read(&response);) {
    own = receiver.Take(response.chunk());
  }
  RETURN_IF_ERROR(Finish(stubs_->main, context, *stream, own));
  return receiver.complete() ? absl::OkStatus() : BrokenStream();
}

absl::StatusOr<v1::Job> Connection::StreamNonzero(
    const v1::NonzeroJob& job, ChunkReader* data,
    const std::function<absl::Status(const v1::NonzeroResult&)>& on_count, const Sink& sink,
    const TransferOptions& options) const {
  grpc::ClientContext context;
  stubs_->main.Prepare(context, options.timeout);
  v1::StreamNonzeroRequest first;
  *first.mutable_job() = job;
  const auto stream = stubs_->jobs.StreamNonzero(&context);
  absl::Status own = Send(*stream, first, data, options.progress);

  Receiver receiver(sink, options.progress);
  std::optional<v1::Job> ended;
  bool counted = false;
  for (v1::StreamNonzeroResponse response; own.ok() && stream->Read(&response);) {
    if (response.has_counted() && !std::exchange(counted, true)) {
      if (job.output() == v1::NONZERO_OUTPUT_COORDINATES && !response.counted().dry_run()) {
        receiver.Expect(response.counted().size_bytes());
      }
      own = on_count(response.counted());
    } else if (response.has_job()) {
      ended = std::move(*response.mutable_job());
    } else {
      own = receiver.Take(response.chunk());
    }
  }
  RETURN_IF_ERROR(Finish(stubs_->main, context, *stream, own));
  if (!ended || (!ended->has_error() && !(counted && receiver.complete()))) return BrokenStream();
  return *std::move(ended);
}

}  // namespace devbroker::internal
