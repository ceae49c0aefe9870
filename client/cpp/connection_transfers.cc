// Each transfer tries shared memory first, and then a stream of chunks.

#include <grpcpp/client_context.h>

#include <optional>
#include <utility>

#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/retry.h"
#include "client/cpp/shared_transfer.h"
#include "client/cpp/stubs.h"
#include "client/cpp/transfer.h"

namespace devbroker::internal {
namespace {

// The daemon rearranges data of any other layout as it arrives.
bool CanBeShared(const v1::TensorSpec& spec) { return !spec.column_major() && !spec.big_endian(); }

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
    ReportSent(*data, progress);
  }
  stream.WritesDone();
  return absl::OkStatus();
}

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
  const Countdown timeout(options.timeout);
  if (data.total_bytes() > kChunkBytes && CanBeShared(header.spec())) {
    v1::Buffer made;
    SharedTransfer transfer{.input = &data, .on_answer = [&](const v1::TransferResponse& answer) {
                              made = answer.buffer();
                              return absl::OkStatus();
                            }};
    *transfer.start.mutable_upload() = header;
    if (const std::optional<absl::Status> shared = TryShared(*stubs_, transfer, options)) {
      RETURN_IF_ERROR(*shared);
      return made;
    }
  }
  grpc::ClientContext context;
  stubs_->main.Prepare(context, timeout.left());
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
  const Countdown timeout(options.timeout);
  Receiver receiver(sink, options.progress);
  receiver.Expect(buffer.size_bytes());
  SharedTransfer transfer{.output = &receiver, .on_answer = [](const v1::TransferResponse&) {
                            return absl::OkStatus();
                          }};
  v1::DownloadBufferRequest& request = *transfer.start.mutable_download();
  request.set_lease_id(buffer.lease_id());
  request.set_buffer_id(buffer.id());

  std::optional<absl::Status> status;
  if (buffer.size_bytes() > kChunkBytes) status = TryShared(*stubs_, transfer, options);
  if (!status) {
    grpc::ClientContext context;
    stubs_->main.Prepare(context, timeout.left());
    const auto stream = stubs_->buffers.DownloadBuffer(&context, request);
    absl::Status own;
    for (v1::DownloadBufferResponse response; own.ok() && stream->Read(&response);) {
      own = receiver.Take(response.chunk());
    }
    status = Finish(stubs_->main, context, *stream, own);
  }
  RETURN_IF_ERROR(*status);
  return receiver.complete() ? absl::OkStatus() : BrokenStream();
}

absl::StatusOr<v1::Job> Connection::StreamNonzero(
    const v1::NonzeroJob& job, ChunkReader* data,
    const std::function<absl::Status(const v1::NonzeroResult&)>& on_count, const Sink& sink,
    const TransferOptions& options) const {
  const Countdown timeout(options.timeout);
  Receiver receiver(sink, options.progress);
  NonzeroAnswers answers(job, on_count, receiver);
  SharedTransfer transfer{
      .input = data, .output = &receiver, .on_answer = [&](const v1::TransferResponse& answer) {
        return answers.Take(answer);
      }};
  *transfer.start.mutable_nonzero() = job;

  std::optional<absl::Status> status;
  if (CanBeShared(job.streamed())) status = TryShared(*stubs_, transfer, options);
  if (!status) {
    grpc::ClientContext context;
    stubs_->main.Prepare(context, timeout.left());
    v1::StreamNonzeroRequest first;
    *first.mutable_job() = job;
    const auto stream = stubs_->jobs.StreamNonzero(&context);
    absl::Status own = Send(*stream, first, data, options.progress);
    for (v1::StreamNonzeroResponse response; own.ok() && stream->Read(&response);) {
      own = response.has_chunk() ? receiver.Take(response.chunk()) : answers.Take(response);
    }
    status = Finish(stubs_->main, context, *stream, own);
  }
  RETURN_IF_ERROR(*status);
  return answers.Finish();
}

}  // namespace devbroker::internal
