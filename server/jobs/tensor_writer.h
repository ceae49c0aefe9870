#ifndef DEVBROKER_SERVER_JOBS_TENSOR_WRITER_H_
#define DEVBROKER_SERVER_JOBS_TENSOR_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "backends/hal/tensor.h"

namespace devbroker::server {

// How a client has laid out a tensor's bytes.
struct Layout {
  bool column_major = false;
  bool big_endian = false;
};

// Takes a tensor in chunks of any size, and writes it row-major and little-endian, with no copy in
// between. Errors are BAD_TENSOR.
class TensorWriter {
 public:
  // `destination` has at least spec.bytes().
  TensorWriter(hal::TensorSpec spec, Layout layout, std::span<std::byte> destination);

  // Fails if the data is longer than the shape says.
  absl::Status Append(absl::string_view chunk);
  // Fails if it is shorter.
  absl::Status Finish() const;

 private:
  // Takes whole elements.
  void Write(absl::string_view elements);
  template <size_t kWidth, size_t kSwapWidth>
  void Rearrange(const char* from, uint64_t count);
  // The row-major index of the first element of a column: a run along the first of `extents_`.
  uint64_t ColumnStart(uint64_t column) const;

  hal::TensorSpec spec_;
  size_t swap_width_;   // The bytes of each number to reverse; 1 for none.
  hal::Shape extents_;  // The dimensions in the order that the data varies, fastest first.
  std::byte* destination_;
  uint64_t received_bytes_ = 0;
  uint64_t written_elements_ = 0;
  std::string partial_;  // The start of an element that a chunk cut in two.
};

// Fails unless a tensor has `bytes` of data.
absl::Status CheckDataSize(const hal::TensorSpec& spec, uint64_t bytes);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_TENSOR_WRITER_H_
