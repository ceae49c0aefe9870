// Tensors on the caller's side, and the callbacks that move their data.

#ifndef DEVBROKER_TENSOR_H_
#define DEVBROKER_TENSOR_H_

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "devbroker/v1/tensor.pb.h"

namespace devbroker {

// Empty for a single element, of rank 0.
using Shape = std::vector<uint64_t>;

// Describes a row-major, little-endian tensor.
v1::TensorSpec MakeSpec(v1::DataType type, const Shape& shape);

// The size of a tensor's data. BAD_TENSOR for an unknown type, a rank past 64, or 2^63 bytes or
// more.
absl::StatusOr<uint64_t> SizeInBytes(const v1::TensorSpec& spec);

// The data type of a C++ type. float16 and bfloat16 have none: describe those with MakeSpec().
template <typename T>
constexpr v1::DataType DataTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return v1::DATA_TYPE_BOOL;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 1) {
    return std::is_signed_v<T> ? v1::DATA_TYPE_INT8 : v1::DATA_TYPE_UINT8;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 2) {
    return std::is_signed_v<T> ? v1::DATA_TYPE_INT16 : v1::DATA_TYPE_UINT16;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 4) {
    return std::is_signed_v<T> ? v1::DATA_TYPE_INT32 : v1::DATA_TYPE_UINT32;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    return std::is_signed_v<T> ? v1::DATA_TYPE_INT64 : v1::DATA_TYPE_UINT64;
  } else if constexpr (std::is_same_v<T, float>) {
    return v1::DATA_TYPE_FLOAT32;
  } else if constexpr (std::is_same_v<T, double>) {
    return v1::DATA_TYPE_FLOAT64;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return v1::DATA_TYPE_COMPLEX64;
  } else {
    static_assert(std::is_same_v<T, std::complex<double>>, "devbroker has no such element type");
    return v1::DATA_TYPE_COMPLEX128;
  }
}

// Gives a tensor's data in order: fills the front of `into`, and returns the number of bytes, which
// is 0 only at the end. It is never asked for more than the tensor holds. Its error ends the call,
// and is the call's result.
using Source = std::function<absl::StatusOr<size_t>(absl::Span<char> into)>;

// Takes a tensor's data in order. Its error ends the call, and is the call's result.
using Sink = std::function<absl::Status(absl::Span<const char> bytes)>;

// A source that reads from `stream`, which must outlive it.
Source SourceOf(std::istream& stream);

// A tensor that the caller has. It owns no data, and no call keeps it after returning.
class HostTensor {
 public:
  HostTensor(v1::TensorSpec spec, const void* data, size_t bytes)
      : spec_(std::move(spec)), data_(static_cast<const char*>(data), bytes) {}

  // The data is pulled in chunks, so it need not fit in the caller's memory.
  HostTensor(v1::TensorSpec spec, Source source)
      : spec_(std::move(spec)), source_(std::move(source)) {}

  // A vector, array or span of numbers, in row-major order.
  template <typename Elements>
  static HostTensor Of(const Elements& elements, const Shape& shape) {
    using Element = std::remove_cv_t<std::remove_pointer_t<decltype(std::data(elements))>>;
    return {MakeSpec(DataTypeOf<Element>(), shape), std::data(elements),
            std::size(elements) * sizeof(Element)};
  }

  // The same, with one dimension.
  template <typename Elements>
  static HostTensor Of(const Elements& elements) {
    return Of(elements, Shape{std::size(elements)});
  }

  const v1::TensorSpec& spec() const { return spec_; }
  // Empty if there is a source.
  absl::Span<const char> data() const { return data_; }
  const Source& source() const { return source_; }

 private:
  v1::TensorSpec spec_;
  absl::Span<const char> data_;
  Source source_;
};

struct Progress {
  enum class Direction : uint8_t { kSending, kReceiving };
  Direction direction = Direction::kSending;
  uint64_t done_bytes = 0;
  uint64_t total_bytes = 0;
};

// Called on the caller's thread after each chunk. Data that fits in one message reports nothing.
using ProgressCallback = std::function<void(const Progress&)>;

struct TransferOptions {
  ProgressCallback progress;
  // Past it, the call fails with DEADLINE_EXCEEDED.
  absl::Duration timeout = absl::InfiniteDuration();
};

}  // namespace devbroker

#endif  // DEVBROKER_TENSOR_H_
