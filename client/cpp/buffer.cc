#include "devbroker/buffer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cpp/connection.h"
#include "client/cpp/retry.h"

namespace devbroker {
namespace {

absl::Status NoBuffer() {
  return Error(reason::kBufferNotFound, "this Buffer is empty: it was freed or moved from");
}

}  // namespace

Buffer::Buffer(std::shared_ptr<const internal::Connection> connection, v1::Buffer description)
    : connection_(std::move(connection)), description_(std::move(description)) {}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  if (this != &other) {
    Free().IgnoreError();
    connection_ = std::move(other.connection_);
    description_ = std::move(other.description_);
  }
  return *this;
}

// Whatever made the call fail, the daemon frees the buffer with its lease.
Buffer::~Buffer() { Free().IgnoreError(); }

BufferView Buffer::Window(uint64_t element_offset, Shape shape) const {
  return {description_, BufferView::Window{element_offset, std::move(shape)}};
}

absl::Status Buffer::Download(const Sink& sink, const TransferOptions& options) const {
  if (!valid()) return NoBuffer();
  bool delivered = false;
  const Sink noting = [&](absl::Span<const char> bytes) {
    delivered = true;
    return sink(bytes);
  };
  internal::Retry retry({.patience = connection_->retry_timeout(), .timeout = options.timeout});
  while (true) {
    const absl::Status status =
        connection_->Download(description_, noting, {options.progress, retry.left()});
    if (delivered || !retry.After(status)) return status;
  }
}

absl::Status Buffer::DownloadElements(void* into, size_t width,
                                      const TransferOptions& options) const {
  if (!valid()) return NoBuffer();
  ASSIGN_OR_RETURN(const uint64_t own_width,
                   SizeInBytes(MakeSpec(description_.spec().data_type(), {})));
  if (width != own_width) {
    return Error(reason::kBadTensor, "the buffer's elements have ", Plural(own_width, "byte"),
                 " each, and the vector's have ", width);
  }
  char* next = static_cast<char*>(into);
  return Download(
      [&](absl::Span<const char> bytes) {
        next = std::copy(bytes.begin(), bytes.end(), next);
        return absl::OkStatus();
      },
      options);
}

absl::Status Buffer::Free() {
  if (!valid()) return absl::OkStatus();
  v1::DeleteBufferRequest request;
  request.set_lease_id(description_.lease_id());
  request.set_buffer_id(id());
  return std::exchange(connection_, nullptr)->Call(request).status();
}

}  // namespace devbroker
