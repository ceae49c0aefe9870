// Tensors that stay with a lease between jobs.

#ifndef DEVBROKER_BUFFER_H_
#define DEVBROKER_BUFFER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "devbroker/tensor.h"
#include "devbroker/v1/buffer.pb.h"

namespace devbroker {

namespace internal {
class Connection;
}  // namespace internal

// Names a buffer, or a part of it, as a job's input. It does not keep the buffer alive.
struct BufferView {
  // Consecutive elements, seen as a tensor of another shape.
  struct Window {
    uint64_t element_offset = 0;
    Shape shape;
  };
  v1::Buffer buffer;
  std::optional<Window> window;
};

// Owns a buffer of a lease, made by Client::Upload() or by a job, and frees it on destruction.
// The daemon also frees it when the lease ends. Its const methods are thread-safe.
class Buffer {
 public:
  // Owns nothing, like a buffer that was moved from.
  Buffer() = default;
  // For the library's own use.
  Buffer(std::shared_ptr<const internal::Connection> connection, v1::Buffer description);
  Buffer(Buffer&& other) noexcept = default;
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  bool valid() const { return connection_ != nullptr; }
  const std::string& id() const { return description_.id(); }
  uint64_t size_bytes() const { return description_.size_bytes(); }
  const v1::Buffer& description() const { return description_; }

  // The whole buffer.
  operator BufferView() const {  // NOLINT(google-explicit-constructor): a job takes either.
    return {description_, std::nullopt};
  }

  // The elements from `element_offset` on, as a tensor of `shape`. The job checks the bounds.
  BufferView Window(uint64_t element_offset, Shape shape) const;

  // Sends the data, row-major and little-endian, after the jobs that are already queued.
  absl::Status Download(const Sink& sink, const TransferOptions& options = {}) const;

  // The same, into a vector. BAD_TENSOR unless T has the size of an element.
  template <typename T>
  absl::StatusOr<std::vector<T>> Download(const TransferOptions& options = {}) const {
    std::vector<T> elements(size_bytes() / sizeof(T));
    const absl::Status status = DownloadElements(elements.data(), sizeof(T), options);
    if (!status.ok()) return status;
    return elements;
  }

  // Frees the buffer now, and reports what the destructor can't. Does nothing the second time.
  absl::Status Free();

 private:
  absl::Status DownloadElements(void* into, size_t width, const TransferOptions& options) const;

  std::shared_ptr<const internal::Connection> connection_;
  v1::Buffer description_;
};

}  // namespace devbroker

#endif  // DEVBROKER_BUFFER_H_
