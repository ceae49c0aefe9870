#include <optional>
#include <utility>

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

}  // namespace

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
