// Element types and shapes.

#ifndef DEVBROKER_BACKENDS_HAL_TENSOR_H_
#define DEVBROKER_BACKENDS_HAL_TENSOR_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace devbroker::hal {

inline constexpr size_t kMaxRank = 64;

// Numbered like devbroker.v1.DataType.
enum class DataType : uint8_t {
  kBool = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

// A little-endian element is not zero when `(bits & mask) != 0`. The mask leaves out the sign bits
// of floating-point numbers, so five widths serve every type and no floating-point mode matters.
struct ElementTest {
  uint32_t width = 1;  // 1, 2, 4, 8 or 16 bytes.
  uint64_t mask = 0;   // At width 16, it applies to each half.
};

absl::StatusOr<DataType> DataTypeNumbered(int number);
absl::string_view NameOf(DataType type);
ElementTest TestFor(DataType type);
inline uint32_t WidthOf(DataType type) { return TestFor(type).width; }

using Shape = std::vector<uint64_t>;

// "[2, 3]".
std::string FormatShape(const Shape& shape);

// A type and a shape, known to be of a size that can be computed. Tensors are row-major and
// little-endian.
class TensorSpec {
 public:
  // BAD_TENSOR for a rank past kMaxRank, or for 2^63 bytes or more.
  static absl::StatusOr<TensorSpec> Create(DataType type, Shape shape);

  // One bool, of rank 0.
  TensorSpec() = default;

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  uint64_t elements() const { return elements_; }
  uint64_t bytes() const { return elements_ * WidthOf(type_); }
  // The size of one element's coordinates in a nonzero result.
  uint64_t coordinate_bytes() const { return shape_.size() * sizeof(int64_t); }

 private:
  DataType type_ = DataType::kBool;
  Shape shape_;
  uint64_t elements_ = 1;
};

}  // namespace devbroker::hal

#endif  // DEVBROKER_BACKENDS_HAL_TENSOR_H_
