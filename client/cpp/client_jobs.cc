// Client's buffers and jobs.

#include <exception>
#include <utility>

#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "client/cpp/chunk_reader.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"
#include "client/cpp/repeatable_call.h"
#include "client/cpp/retry.h"
#include "client/cpp/row_joiner.h"
#include "devbroker/client.h"

namespace devbroker {
namespace {

using internal::ChunkReader;
using internal::kMaxInlineBytes;
using internal::QueueOf;
using internal::RequireQueue;

v1::NonzeroOutput ToMessage(Output output) {
  if (output == Output::kBuffer) return v1::NONZERO_OUTPUT_BUFFER;
  return output == Output::kCount ? v1::NONZERO_OUTPUT_COUNT : v1::NONZERO_OUTPUT_COORDINATES;
}

absl::StatusOr<v1::BufferView> ToMessage(const BufferView& view) {
  if (view.buffer.id().empty()) {
    return Error(reason::kBufferNotFound, "the job's input is an empty Buffer");
  }
  v1::BufferView message;
  message.set_buffer_id(view.buffer.id());
  if (view.window) {
    v1::BufferView::Window& window = *message.mutable_window();
    window.set_element_offset(view.window->element_offset);
    window.mutable_shape()->Add(view.window->shape.begin(), view.window->shape.end());
  }
  return message;
}

// A job that lacks only its input, if that is a HostTensor.
absl::StatusOr<v1::NonzeroJob> Describe(const Input& input, const Target& resolved, Output output) {
  v1::NonzeroJob job;
  job.set_output(ToMessage(output));
  if (const auto* lease = std::get_if<Target::LeaseScope>(&resolved.scope())) {
    *job.mutable_queue() = QueueOf(*lease);
  } else {
    job.set_device(std::get<Target::DeviceName>(resolved.scope()).selector);
  }
  if (const BufferView* view = input.view()) {
    ASSIGN_OR_RETURN(*job.mutable_buffer(), ToMessage(*view));
  }
  return job;
}

absl::StatusOr<v1::AddScalarJob> Describe(const BufferView& view, int32_t value,
                                          const Target& resolved) {
  v1::AddScalarJob job;
  ASSIGN_OR_RETURN(*job.mutable_buffer(), ToMessage(view));
  ASSIGN_OR_RETURN(*job.mutable_queue(), RequireQueue(resolved, "add_scalar"));
  job.set_value(value);
  return job;
}

Shape ShapeOf(const Input& input) {
  const BufferView* view = input.view();
  if (view != nullptr && view->window) return view->window->shape;
  const v1::TensorSpec& spec = view != nullptr ? view->buffer.spec() : input.host()->spec();
  return {spec.shape().begin(), spec.shape().end()};
}

// The size of the coordinates of every element, if one message holds them.
std::optional<uint64_t> SmallWorstCase(const Shape& shape) {
  if (shape.empty()) return 0;
  const absl::StatusOr<uint64_t> column = SizeInBytes(MakeSpec(v1::DATA_TYPE_INT64, shape));
  if (!column.ok() || *column > kMaxInlineBytes / shape.size()) return std::nullopt;
  return *column * shape.size();
}

// Delivers a job's count and coordinates to the caller's sink, or else collects them.
class Delivery {
 public:
  Delivery(const NonzeroOptions& options, size_t rank)
      : options_(options), rows_(rank, [this](absl::Span<const int64_t> rows) {
          if (options_.sink.on_rows) return options_.sink.on_rows(rows);
          collected_.insert(collected_.end(), rows.begin(), rows.end());
          return absl::OkStatus();
        }) {}
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;

  // Whether the caller's sink has heard of the result.
  bool begun() const { return counted_ && (options_.sink.on_count || options_.sink.on_rows); }

  absl::Status Count(const v1::NonzeroResult& counted) {
    counted_ = true;
    if (options_.sink.on_count) RETURN_IF_ERROR(options_.sink.on_count(counted));
    if (options_.sink.on_rows || options_.output != Output::kCoordinates || counted.dry_run()) {
      return absl::OkStatus();
    }
    try {
      collected_.reserve(counted.size_bytes() / sizeof(int64_t));
    } catch (const std::exception&) {
      return Error(reason::kResultTooLarge, "this process has no room for ",
                   FormatBytes(counted.size_bytes()), " of coordinates; take them through a sink");
    }
    return absl::OkStatus();
  }

  absl::Status Add(absl::Span<const char> chunk) { return rows_.Add(chunk); }
  std::vector<int64_t> TakeCollected() { return std::move(collected_); }

 private:
  const NonzeroOptions& options_;
  bool counted_ = false;
  std::vector<int64_t> collected_;
  internal::RowJoiner rows_;
};

// Streams a job, and starts over with a new `delivery` for as long as the caller can't tell.
absl::StatusOr<v1::Job> Stream(const internal::Connection& connection, const v1::NonzeroJob& job,
                               ChunkReader* data, const NonzeroOptions& options, size_t rank,
                               std::optional<Delivery>& delivery) {
  const bool leaves_nothing = options.output != Output::kBuffer;
  internal::Retry retry(
      {.patience = leaves_nothing ? connection.retry_timeout() : absl::ZeroDuration(),
       .timeout = options.timeout});
  while (true) {
    absl::StatusOr<v1::Job> ended = connection.StreamNonzero(
        job, data, [&](const v1::NonzeroResult& counted) { return delivery->Count(counted); },
        [&](absl::Span<const char> chunk) { return delivery->Add(chunk); },
        {options.progress, retry.left()});
    if (delivery->begun() || (data != nullptr && !data->Rewind()) ||
        !retry.After(ended.ok() ? internal::FailureOf(*ended) : ended.status())) {
      return ended;
    }
    delivery.emplace(options, rank);
  }
}

}  // namespace

absl::StatusOr<Buffer> Client::Upload(const HostTensor& tensor, const Target& target,
                                      const TransferOptions& options) const {
  ASSIGN_OR_RETURN(ChunkReader data, ChunkReader::Create(tensor));
  ASSIGN_OR_RETURN(const Target resolved, Resolve(target));
  ASSIGN_OR_RETURN(const v1::Queue queue, RequireQueue(resolved, "a buffer"));
  v1::UploadBufferRequest::Header header;
  header.set_lease_id(queue.lease_id());
  header.set_partition(queue.partition());
  *header.mutable_spec() = tensor.spec();
  internal::Retry retry({.patience = connection_->retry_timeout(), .timeout = options.timeout});
  while (true) {
    absl::StatusOr<v1::Buffer> made =
        connection_->Upload(header, data, {options.progress, retry.left()});
    if (made.ok()) return Buffer(connection_, *std::move(made));
    // Once all the data has gone out, the daemon may have made a buffer whose answer was lost.
    const bool in_doubt = data.left_bytes() == 0 && absl::IsUnavailable(made.status());
    if (in_doubt || !data.Rewind() || !retry.After(made.status())) return made.status();
  }
}

absl::StatusOr<NonzeroResult> Client::Nonzero(const Input& input,
                                              const NonzeroOptions& options) const {
  ASSIGN_OR_RETURN(const Target resolved, Resolve(options.target, input.view()));
  v1::RunJobsRequest request;
  v1::NonzeroJob& job = *request.mutable_nonzero();
  ASSIGN_OR_RETURN(job, Describe(input, resolved, options.output));
  job.set_dry_run(options.dry_run);

  const HostTensor* host = input.host();
  std::optional<ChunkReader> data;
  if (host != nullptr && !options.dry_run) {
    ASSIGN_OR_RETURN(data, ChunkReader::Create(*host));
  }
  const Shape shape = ShapeOf(input);
  const bool small_input = !data || data->total_bytes() <= kMaxInlineBytes;
  const std::optional<uint64_t> small_result =
      options.dry_run || options.output != Output::kCoordinates ? 0 : SmallWorstCase(shape);

  std::optional<Delivery> delivery(std::in_place, options, shape.size());
  NonzeroResult result;
  const auto adopt = [&](v1::Job ended) -> absl::Status {
    ASSIGN_OR_RETURN(result, internal::ResultOf(std::move(ended)));
    if (result.job.nonzero().has_buffer()) {
      result.buffer = Buffer(connection_, result.job.nonzero().buffer());
    }
    return absl::OkStatus();
  };
  if (small_input && small_result) {
    if (host != nullptr) *job.mutable_tensor()->mutable_spec() = host->spec();
    if (data) RETURN_IF_ERROR(data->Read(kMaxInlineBytes, *job.mutable_tensor()->mutable_data()));
    ASSIGN_OR_RETURN(v1::RunJobsResponse response,
                     connection_->Await(request, *small_result, options.timeout));
    RETURN_IF_ERROR(adopt(std::move(*response.mutable_job())));
    RETURN_IF_ERROR(delivery->Count(result.job.nonzero()));
    RETURN_IF_ERROR(delivery->Add(response.coordinates()));
  } else {
    if (host != nullptr) *job.mutable_streamed() = host->spec();
    ASSIGN_OR_RETURN(v1::Job ended, Stream(*connection_, job, data ? &*data : nullptr, options,
                                           shape.size(), delivery));
    RETURN_IF_ERROR(adopt(std::move(ended)));
  }
  result.coordinates = delivery->TakeCollected();
  return result;
}

absl::StatusOr<Job> Client::SubmitNonzero(const Input& input, Output output, const Target& target,
                                          const RequestOptions& options) const {
  if (output == Output::kCoordinates) {
    return Error(reason::kBadRequest, "a submitted job's output is a buffer or the count");
  }
  ASSIGN_OR_RETURN(const Target resolved, Resolve(target, input.view()));
  RETURN_IF_ERROR(RequireQueue(resolved, "a submitted job").status());
  v1::SubmitJobRequest request;
  ASSIGN_OR_RETURN(*request.mutable_nonzero(), Describe(input, resolved, output));
  if (const HostTensor* host = input.host()) {
    ASSIGN_OR_RETURN(ChunkReader data, ChunkReader::Create(*host));
    if (data.total_bytes() > kMaxInlineBytes) {
      return Error(reason::kBadRequest, "a submitted job carries at most ",
                   FormatBytes(kMaxInlineBytes), ", and this tensor has ", data.total_bytes(),
                   " bytes; upload it as a buffer first");
    }
    v1::Tensor& tensor = *request.mutable_nonzero()->mutable_tensor();
    *tensor.mutable_spec() = host->spec();
    RETURN_IF_ERROR(data.Read(kMaxInlineBytes, *tensor.mutable_data()));
  }
  ASSIGN_OR_RETURN(const v1::SubmitJobResponse response,
                   internal::RepeatableCall(*connection_, request, options.request_id));
  return Job(connection_, response.job());
}

absl::StatusOr<v1::Job> Client::AddScalar(const BufferView& buffer, int32_t value,
                                          const AddScalarOptions& options) const {
  ASSIGN_OR_RETURN(const Target resolved, Resolve(options.target, &buffer));
  v1::RunJobsRequest request;
  ASSIGN_OR_RETURN(*request.mutable_add_scalar(), Describe(buffer, value, resolved));
  ASSIGN_OR_RETURN(v1::RunJobsResponse response, connection_->Await(request, 0, options.timeout));
  RETURN_IF_ERROR(internal::FailureOf(response.job()));
  return std::move(*response.mutable_job());
}

absl::StatusOr<AddScalarJob> Client::SubmitAddScalar(const BufferView& buffer, int32_t value,
                                                     const Target& target,
                                                     const RequestOptions& options) const {
  ASSIGN_OR_RETURN(const Target resolved, Resolve(target, &buffer));
  v1::SubmitJobRequest request;
  ASSIGN_OR_RETURN(*request.mutable_add_scalar(), Describe(buffer, value, resolved));
  ASSIGN_OR_RETURN(const v1::SubmitJobResponse response,
                   internal::RepeatableCall(*connection_, request, options.request_id));
  return AddScalarJob(connection_, response.job());
}

absl::StatusOr<v1::SynchronizeResponse> Client::Synchronize(const Target& target,
                                                            absl::Duration timeout) const {
  ASSIGN_OR_RETURN(const Target resolved, Resolve(target));
  v1::SynchronizeRequest request;
  const auto* lease = std::get_if<Target::LeaseScope>(&resolved.scope());
  if (lease == nullptr) {
    request.set_device(std::get<Target::DeviceName>(resolved.scope()).selector);
  } else if (lease->partition) {
    *request.mutable_queue() = QueueOf(*lease);
  } else {
    request.set_lease_id(lease->id);
  }
  return connection_->Await(request, timeout);
}

}  // namespace devbroker
