#include "tests/conformance/reference.h"

#include <bit>
#include <cmath>
#include <complex>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>

namespace devbroker::conformance {
namespace {

using hal::DataType;

template <typename T>
T Load(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

double Float16Value(uint16_t bits) {
  const int exponent = (bits >> 10) % 32;
  const int fraction = bits % 1024;
  double magnitude = std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits >= 0x8000 ? -magnitude : magnitude;
}

bool IsZero(DataType type, const std::byte* element) {
  switch (type) {
    case DataType::kBool:
    case DataType::kInt8:
    case DataType::kUint8:
      return Load<uint8_t>(element) == 0;
    case DataType::kInt16:
    case DataType::kUint16:
      return Load<uint16_t>(element) == 0;
    case DataType::kInt32:
    case DataType::kUint32:
      return Load<uint32_t>(element) == 0;
    case DataType::kInt64:
    case DataType::kUint64:
      return Load<uint64_t>(element) == 0;
    case DataType::kFloat16:
      return Float16Value(Load<uint16_t>(element)) == 0.0;
    case DataType::kBfloat16:
      return std::bit_cast<float>(uint32_t{Load<uint16_t>(element)} << 16) == 0.0F;
    case DataType::kFloat32:
      return Load<float>(element) == 0.0F;
    case DataType::kFloat64:
      return Load<double>(element) == 0.0;
    case DataType::kComplex64:
      return Load<std::complex<float>>(element) == 0.0F;
    case DataType::kComplex128:
      return Load<std::complex<double>>(element) == 0.0;
  }
  std::abort();
}

// The bits of an element, sorted by what the element is when that bit alone is set.
struct SingleBits {
  std::vector<size_t> zero;
  std::vector<size_t> nonzero;
};

void SetBit(std::byte* element, size_t bit) { element[bit / 8] |= std::byte{1} << (bit % 8); }

SingleBits SortBits(DataType type) {
  SingleBits bits;
  for (size_t bit = 0; bit < 8 * SizeOf(type); ++bit) {
    std::byte element[sizeof(std::complex<double>)] = {};
    SetBit(element, bit);
    (IsZero(type, element) ? bits.zero : bits.nonzero).push_back(bit);
  }
  return bits;
}

}  // namespace

uint64_t Input::elements() const { return bytes.size() / SizeOf(type); }

std::vector<DataType> AllTypes() {
  std::vector<DataType> types;
  for (int number = 1; hal::DataTypeNumbered(number).ok(); ++number) {
    types.push_back(static_cast<DataType>(number));
  }
  return types;
}

std::vector<DataType> TypesOfEachWidth() {
  return {DataType::kBool, DataType::kFloat16, DataType::kFloat32, DataType::kComplex64,
          DataType::kComplex128};
}

size_t SizeOf(DataType type) {
  switch (type) {
    case DataType::kBool:
    case DataType::kInt8:
    case DataType::kUint8:
      return 1;
    case DataType::kInt16:
    case DataType::kUint16:
    case DataType::kFloat16:
    case DataType::kBfloat16:
      return 2;
    case DataType::kInt32:
    case DataType::kUint32:
    case DataType::kFloat32:
      return 4;
    case DataType::kInt64:
    case DataType::kUint64:
    case DataType::kFloat64:
    case DataType::kComplex64:
      return 8;
    case DataType::kComplex128:
      return 16;
  }
  std::abort();
}

uint64_t ElementsOf(const hal::Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), uint64_t{1}, std::multiplies<>());
}

std::vector<uint64_t> HitsOf(const Input& input) {
  const size_t size = SizeOf(input.type);
  const uint64_t elements = input.elements();
  std::vector<uint64_t> hits;
  for (uint64_t i = 0; i < elements; ++i) {
    if (!IsZero(input.type, &input.bytes[i * size])) hits.push_back(i);
  }
  return hits;
}

std::vector<int64_t> CoordinatesOf(std::span<const uint64_t> hits, const hal::Shape& shape,
                                   uint64_t origin) {
  std::vector<int64_t> coordinates(hits.size() * shape.size());
  for (size_t row = 0; row < hits.size(); ++row) {
    uint64_t index = origin + hits[row];
    for (size_t axis = shape.size(); axis-- > 0;) {
      coordinates[row * shape.size() + axis] = static_cast<int64_t>(index % shape[axis]);
      index /= shape[axis];
    }
  }
  return coordinates;
}

Input RandomInput(DataType type, uint64_t elements, double density, uint64_t seed) {
  const size_t size = SizeOf(type);
  const SingleBits bits = SortBits(type);
  const auto threshold = static_cast<uint64_t>(std::ldexp(density, 32));
  Input input{type, Bytes(elements * size)};
  std::mt19937_64 random(seed);
  for (uint64_t i = 0; i < elements; ++i) {
    std::byte* element = &input.bytes[i * size];
    const uint64_t draw = random();
    if (draw >> 32 < threshold) {
      SetBit(element, bits.nonzero[static_cast<uint16_t>(draw) % bits.nonzero.size()]);
    }
    for (size_t sign = 0; sign < bits.zero.size(); ++sign) {
      if ((draw >> (16 + sign)) % 2 == 1) SetBit(element, bits.zero[sign]);
    }
  }
  return input;
}

}  // namespace devbroker::conformance
