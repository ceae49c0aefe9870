#include "server/jobs/tensor_writer.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

// Columns are transposed this many at a time, so that each cache line that is written gets filled.
constexpr uint64_t kBlockColumns = 64;

size_t SwapWidth(hal::DataType type, Layout layout) {
  if (!layout.big_endian) return 1;
  const bool complex = type == hal::DataType::kComplex64 || type == hal::DataType::kComplex128;
  return hal::WidthOf(type) / (complex ? 2 : 1);
}

hal::Shape ExtentsOf(const hal::TensorSpec& spec, Layout layout) {
  hal::Shape extents;
  if (layout.column_major) {
    std::ranges::copy_if(spec.shape(), std::back_inserter(extents),
                         [](uint64_t n) { return n != 1; });
  }
  return extents.size() > 1 ? extents : hal::Shape{spec.elements()};
}

}  // namespace

absl::Status CheckDataSize(const hal::TensorSpec& spec, uint64_t bytes) {
  if (bytes == spec.bytes()) return absl::OkStatus();
  return Error(reason::kBadTensor, hal::NameOf(spec.type()), " of shape ",
               hal::FormatShape(spec.shape()), " takes ", Plural(spec.bytes(), "byte"), ", but ",
               bytes, " came");
}

TensorWriter::TensorWriter(hal::TensorSpec spec, Layout layout, std::span<std::byte> destination)
    : spec_(std::move(spec)),
      swap_width_(SwapWidth(spec_.type(), layout)),
      extents_(ExtentsOf(spec_, layout)),
      destination_(destination.data()) {}

absl::Status TensorWriter::Append(absl::string_view chunk) {
  received_bytes_ += chunk.size();
  if (received_bytes_ > spec_.bytes()) return Finish();
  const size_t width = hal::WidthOf(spec_.type());
  if (!partial_.empty()) {
    const absl::string_view rest = chunk.substr(0, width - partial_.size());
    absl::StrAppend(&partial_, rest);
    chunk.remove_prefix(rest.size());
    if (partial_.size() == width) Write(std::exchange(partial_, ""));
  }
  const size_t whole = chunk.size() / width * width;
  if (whole > 0) Write(chunk.substr(0, whole));
  absl::StrAppend(&partial_, chunk.substr(whole));
  return absl::OkStatus();
}

absl::Status TensorWriter::Finish() const { return CheckDataSize(spec_, received_bytes_); }

void TensorWriter::Write(absl::string_view elements) {
  const size_t width = hal::WidthOf(spec_.type());
  const uint64_t count = elements.size() / width;
  const char* from = elements.data();
  if (extents_.size() == 1 && swap_width_ == 1) {
    std::memcpy(destination_ + written_elements_ * width, from, elements.size());
    written_elements_ += count;
  } else if (width == 1) {
    Rearrange<1, 1>(from, count);
  } else if (width == 2) {
    swap_width_ == 1 ? Rearrange<2, 1>(from, count) : Rearrange<2, 2>(from, count);
  } else if (width == 4) {
    swap_width_ == 1 ? Rearrange<4, 1>(from, count) : Rearrange<4, 4>(from, count);
  } else if (width == 16) {
    swap_width_ == 1 ? Rearrange<16, 1>(from, count) : Rearrange<16, 8>(from, count);
  } else if (swap_width_ == 4) {
    Rearrange<8, 4>(from, count);
  } else {
    swap_width_ == 1 ? Rearrange<8, 1>(from, count) : Rearrange<8, 8>(from, count);
  }
}

template <size_t kWidth, size_t kSwapWidth>
void TensorWriter::Rearrange(const char* from, uint64_t count) {
  const uint64_t height = extents_[0];
  const uint64_t row_stride = spec_.elements() / height;
  std::byte* const destination = destination_;
  while (count > 0) {
    // Either a block of whole columns, or a part of one column.
    const uint64_t top = written_elements_ % height;
    const uint64_t rows = std::min(height - top, count);
    const uint64_t columns = rows == height ? std::min(count / height, kBlockColumns) : 1;
    std::array<uint64_t, kBlockColumns> starts = {};
    for (uint64_t c = 0; c < columns; ++c) starts[c] = ColumnStart(written_elements_ / height + c);

    for (uint64_t r = 0; r < rows; ++r) {
      for (uint64_t c = 0; c < columns; ++c) {
        std::array<char, kWidth> element;
        std::memcpy(element.data(), from + (c * height + r) * kWidth, kWidth);
        for (size_t i = 0; kSwapWidth > 1 && i < kWidth; i += kSwapWidth) {
          std::reverse(element.begin() + i, element.begin() + i + kSwapWidth);
        }
        std::memcpy(destination + ((top + r) * row_stride + starts[c]) * kWidth, element.data(),
                    kWidth);
      }
    }
    from += rows * columns * kWidth;
    count -= rows * columns;
    written_elements_ += rows * columns;
  }
}

uint64_t TensorWriter::ColumnStart(uint64_t column) const {
  uint64_t index = 0;
  for (size_t axis = 1; axis < extents_.size(); ++axis) {
    index = index * extents_[axis] + column % extents_[axis];
    column /= extents_[axis];
  }
  return index;
}

}  // namespace devbroker::server
