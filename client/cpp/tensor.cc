#include "devbroker/tensor.h"

#include <algorithm>
#include <istream>
#include <limits>

#include "absl/strings/str_join.h"
#include "base/error.h"

namespace devbroker {
namespace {

constexpr int kMaxRank = 64;

// 0 for a type that is not known.
uint64_t WidthOf(v1::DataType type) {
  switch (type) {
    case v1::DATA_TYPE_BOOL:
    case v1::DATA_TYPE_INT8:
    case v1::DATA_TYPE_UINT8:
      return 1;
    case v1::DATA_TYPE_INT16:
    case v1::DATA_TYPE_UINT16:
    case v1::DATA_TYPE_FLOAT16:
    case v1::DATA_TYPE_BFLOAT16:
      return 2;
    case v1::DATA_TYPE_INT32:
    case v1::DATA_TYPE_UINT32:
    case v1::DATA_TYPE_FLOAT32:
      return 4;
    case v1::DATA_TYPE_INT64:
    case v1::DATA_TYPE_UINT64:
    case v1::DATA_TYPE_FLOAT64:
    case v1::DATA_TYPE_COMPLEX64:
      return 8;
    case v1::DATA_TYPE_COMPLEX128:
      return 16;
    default:
      return 0;
  }
}

}  // namespace

v1::TensorSpec MakeSpec(v1::DataType type, const Shape& shape) {
  v1::TensorSpec spec;
  spec.set_data_type(type);
  spec.mutable_shape()->Add(shape.begin(), shape.end());
  return spec;
}

absl::StatusOr<uint64_t> SizeInBytes(const v1::TensorSpec& spec) {
  uint64_t bytes = WidthOf(spec.data_type());
  if (bytes == 0) {
    return Error(reason::kBadTensor, static_cast<int>(spec.data_type()), " is not a data type");
  }
  if (spec.shape_size() > kMaxRank) {
    return Error(reason::kBadTensor, "the shape has ", spec.shape_size(),
                 " dimensions, and the limit is ", kMaxRank);
  }
  if (std::find(spec.shape().begin(), spec.shape().end(), 0) != spec.shape().end()) return 0;
  for (const uint64_t extent : spec.shape()) {
    if (extent > std::numeric_limits<int64_t>::max() / bytes) {
      return Error(reason::kBadTensor, "the shape [", absl::StrJoin(spec.shape(), ", "),
                   "] is too large: its size in bytes overflows");
    }
    bytes *= extent;
  }
  return bytes;
}

Source SourceOf(std::istream& stream) {
  return [&stream](absl::Span<char> into) -> absl::StatusOr<size_t> {
    stream.read(into.data(), static_cast<std::streamsize>(into.size()));
    if (stream.bad()) return absl::DataLossError("the tensor's stream failed while it was read");
    return static_cast<size_t>(stream.gcount());
  };
}

}  // namespace devbroker
