#include "backends/hal/tensor.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/str_join.h"
#include "base/error.h"

namespace devbroker::hal {
namespace {

struct TypeFacts {
  const char* name;
  ElementTest test;
};

// In the order of DataType.
constexpr std::array<TypeFacts, 15> kTypes = {{
    {"bool", {1, 0xff}},
    {"int8", {1, 0xff}},
    {"int16", {2, 0xffff}},
    {"int32", {4, 0xffff'ffff}},
    {"int64", {8, 0xffff'ffff'ffff'ffff}},
    {"uint8", {1, 0xff}},
    {"uint16", {2, 0xffff}},
    {"uint32", {4, 0xffff'ffff}},
    {"uint64", {8, 0xffff'ffff'ffff'ffff}},
    {"float16", {2, 0x7fff}},
    {"bfloat16", {2, 0x7fff}},
    {"float32", {4, 0x7fff'ffff}},
    {"float64", {8, 0x7fff'ffff'ffff'ffff}},
    {"complex64", {8, 0x7fff'ffff'7fff'ffff}},
    {"complex128", {16, 0x7fff'ffff'ffff'ffff}},
}};

const TypeFacts& FactsOf(DataType type) { return kTypes.at(static_cast<size_t>(type) - 1); }

}  // namespace

absl::StatusOr<DataType> DataTypeNumbered(int number) {
  if (number < 1 || number > static_cast<int>(kTypes.size())) {
    return Error(reason::kBadTensor, "the tensor's data type (", number, ") is unset or unknown");
  }
  return static_cast<DataType>(number);
}

absl::string_view NameOf(DataType type) { return FactsOf(type).name; }

ElementTest TestFor(DataType type) { return FactsOf(type).test; }

std::string FormatShape(const Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

absl::StatusOr<TensorSpec> TensorSpec::Create(DataType type, Shape shape) {
  if (shape.size() > kMaxRank) {
    return Error(reason::kBadTensor, "the tensor has rank ", shape.size(), "; the limit is ",
                 kMaxRank);
  }
  // As in NumPy, a dimension of 0 does not excuse the others.
  uint64_t bytes = WidthOf(type);
  for (const uint64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, std::max<uint64_t>(extent, 1), &bytes) ||
        bytes > std::numeric_limits<int64_t>::max()) {
      return Error(reason::kBadTensor, "the size of shape ", FormatShape(shape),
                   " overflows; a tensor must be under 2^63 bytes");
    }
  }
  TensorSpec spec;
  spec.type_ = type;
  spec.elements_ = std::ranges::count(shape, 0) > 0 ? 0 : bytes / WidthOf(type);
  spec.shape_ = std::move(shape);
  return spec;
}

}  // namespace devbroker::hal
