// Nonzero's first phase: values, sizes, alignment and pieces.

#include <complex>
#include <limits>
#include <numeric>

#include "tests/conformance/device_test.h"

namespace devbroker::conformance {
namespace {

using hal::DataType;
using hal::kMarkAlignment;

class MarkingTest : public DeviceTest {
 protected:
  // Holds the reference, and then the device, to a stated answer. The values repeat so that each
  // one meets whole vectors as well as the tail.
  template <typename T>
  void ExpectValues(DataType type, const std::vector<T>& zeros, const std::vector<T>& nonzeros) {
    SCOPED_TRACE(hal::NameOf(type));
    std::vector<T> values;
    std::vector<uint64_t> expected;
    while (values.size() < kMarkAlignment + 100) {
      values.insert(values.end(), zeros.begin(), zeros.end());
      for (const T& value : nonzeros) {
        expected.push_back(values.size());
        values.push_back(value);
      }
    }
    const auto bytes = std::as_bytes(std::span(values));
    const Input input{type, Bytes(bytes.begin(), bytes.end())};
    ASSERT_TRUE(HitsOf(input) == expected);
    EXPECT_OK(harness().Check(input, {values.size()}));
  }

  template <typename T>
  void ExpectIntegers(DataType type) {
    using Limits = std::numeric_limits<T>;
    ExpectValues<T>(
        type, {0},
        {1, static_cast<T>(-1), Limits::max(), static_cast<T>(T{1} << (8 * sizeof(T) - 1))});
  }

  template <typename T>
  void ExpectFloats(DataType real, DataType complex) {
    using Limits = std::numeric_limits<T>;
    const T zero = 0;
    const std::vector<T> nonzeros = {1,
                                     Limits::quiet_NaN(),
                                     -Limits::quiet_NaN(),
                                     Limits::signaling_NaN(),
                                     Limits::infinity(),
                                     -Limits::infinity(),
                                     Limits::denorm_min(),
                                     -Limits::denorm_min(),
                                     Limits::min()};
    ExpectValues<T>(real, {zero, -zero}, nonzeros);
    std::vector<std::complex<T>> pairs = {{1, -1}};
    for (const T value : nonzeros) {
      pairs.insert(pairs.end(), {{value, zero}, {zero, value}, {-zero, value}, {value, value}});
    }
    ExpectValues<std::complex<T>>(
        complex, {{zero, zero}, {-zero, zero}, {zero, -zero}, {-zero, -zero}}, pairs);
  }
};

TEST_F(MarkingTest, AnyBoolByteButZeroIsAHit) {
  ExpectValues<uint8_t>(DataType::kBool, {0}, {1, 2, 128, 255});
}

TEST_F(MarkingTest, IntegerExtremesAreHits) {
  ExpectIntegers<int8_t>(DataType::kInt8);
  ExpectIntegers<int16_t>(DataType::kInt16);
  ExpectIntegers<int32_t>(DataType::kInt32);
  ExpectIntegers<int64_t>(DataType::kInt64);
  ExpectIntegers<uint8_t>(DataType::kUint8);
  ExpectIntegers<uint16_t>(DataType::kUint16);
  ExpectIntegers<uint32_t>(DataType::kUint32);
  ExpectIntegers<uint64_t>(DataType::kUint64);
}

TEST_F(MarkingTest, OnlySignedZerosAreZeroInFloatingPoint) {
  ExpectFloats<float>(DataType::kFloat32, DataType::kComplex64);
  ExpectFloats<double>(DataType::kFloat64, DataType::kComplex128);
  std::vector<uint16_t> nonzeros(0xffff);
  std::iota(nonzeros.begin(), nonzeros.end(), 1);
  std::erase(nonzeros, 0x8000);
  ExpectValues<uint16_t>(DataType::kFloat16, {0, 0x8000}, nonzeros);
  ExpectValues<uint16_t>(DataType::kBfloat16, {0, 0x8000}, nonzeros);
}

TEST_F(MarkingTest, EachSingleBitInEachLane) {
  for (const DataType type : AllTypes()) {
    const size_t size = SizeOf(type);
    const size_t period = 8 * size + 1;  // Odd, so that each bit visits each lane.
    Input input{type, Bytes(period * 257 * size)};
    for (size_t i = 0; i < input.elements(); ++i) {
      const size_t bit = i % period;
      if (bit < 8 * size) input.bytes[i * size + bit / 8] = std::byte{1} << (bit % 8);
    }
    EXPECT_OK(harness().Check(input, {input.elements()})) << hal::NameOf(type);
  }
}

TEST_F(MarkingTest, EveryTypeAtEveryDensity) {
  const hal::Shape shape = {263, 269};
  for (const DataType type : AllTypes()) {
    for (const double density : {0.0, 0.001, 0.1, 0.5, 1.0}) {
      EXPECT_OK(harness().Check(RandomInput(type, ElementsOf(shape), density), shape))
          << hal::NameOf(type) << " at " << density;
    }
  }
}

TEST_F(MarkingTest, EverySmallSize) {
  for (const DataType type : TypesOfEachWidth()) {
    for (uint64_t size = 1; size <= 130; ++size) {
      ASSERT_OK(harness().Check(RandomInput(type, size, 0.7, size), {size})) << hal::NameOf(type);
    }
  }
}

// Vectors, words, tiles and threads' shares are all small multiples of powers of two.
TEST_F(MarkingTest, SizesAroundEveryBoundary) {
  for (const DataType type : TypesOfEachWidth()) {
    for (uint64_t power = 128; power * SizeOf(type) <= 2 << 20; power *= 2) {
      for (const uint64_t size : {power - 1, power, power + 1, power / 2 * 3 + 1}) {
        Input input = RandomInput(type, size, size < 100'000 ? 0.5 : 0.05, size);
        input.bytes[(size - 1) * SizeOf(type)] = std::byte{1};
        ASSERT_OK(harness().Check(input, {size})) << hal::NameOf(type);
      }
    }
  }
}

// Enough tiles that a scan of their counts needs several steps.
TEST_F(MarkingTest, LoneHitsFarApart) {
  constexpr uint64_t kSize = 1100 * kMarkAlignment + 5;
  Input input{DataType::kBool, Bytes(kSize)};
  for (uint64_t power = 1; power < kSize; power *= 2) {
    input.bytes[power - 1] = input.bytes[power] = input.bytes[kSize - power] = std::byte{1};
  }
  ASSERT_OK(harness().Check(input, {kSize}));
  for (uint64_t hit = 0; hit < harness().hits().size(); ++hit) {
    ASSERT_OK(harness().CheckWindow({kSize / 5, 5}, 0, {hit, 1}));
  }
}

TEST_F(MarkingTest, StartsAtEveryElementOffset) {
  for (const DataType type : TypesOfEachWidth()) {
    for (const uint64_t size : {uint64_t{3}, kMarkAlignment + 77}) {
      const Input input = RandomInput(type, size, size == 3 ? 0.7 : 0.1);
      for (uint64_t offset = 1; offset * SizeOf(type) <= 64; ++offset) {
        ASSERT_OK(harness().Check(input, {size}, {.offset = offset}))
            << hal::NameOf(type) << " at " << offset;
      }
    }
  }
}

TEST_F(MarkingTest, PiecesInEitherOrder) {
  for (const DataType type : TypesOfEachWidth()) {
    for (const uint64_t size :
         {4 * kMarkAlignment, 6 * kMarkAlignment + 1, 7 * kMarkAlignment - 1}) {
      const Input input = RandomInput(type, size, 0.2);
      EXPECT_OK(harness().Check(input, {size}, {.piece = kMarkAlignment})) << hal::NameOf(type);
      EXPECT_OK(harness().Check(input, {size},
                                {.offset = 1, .piece = 3 * kMarkAlignment, .backwards = true}))
          << hal::NameOf(type);
    }
  }
}

TEST_F(MarkingTest, WhatTheMarksBufferHeldDoesNotMatter) {
  for (const uint64_t size : {uint64_t{1}, uint64_t{65}, 2 * kMarkAlignment + 9}) {
    for (const std::byte dirt : {std::byte{0}, std::byte{0x5a}, std::byte{0xff}}) {
      for (const double density : {0.0, 0.3, 1.0}) {
        EXPECT_OK(
            harness().Check(RandomInput(DataType::kInt8, size, density), {size}, {.dirt = dirt}));
      }
    }
  }
}

// With no room to spare, a memory checker sees any access past the end of a buffer.
TEST_F(MarkingTest, BuffersOfExactSizeAndAnInputThatChanges) {
  for (const DataType type : TypesOfEachWidth()) {
    for (const uint64_t size : {uint64_t{1}, uint64_t{63}, kMarkAlignment + 1}) {
      const Input input = RandomInput(type, size, 1.0);
      ASSERT_OK_AND_ASSIGN(const auto data, context().Allocate(input.bytes.size()));
      ASSERT_OK_AND_ASSIGN(const auto bits, context().Allocate(context().MarksBytes(size)));
      const hal::Marks marks{bits.get(), size};
      ASSERT_OK(queue().Write(input.bytes, {data.get(), 0}));
      ASSERT_OK(queue().MarkNonzero({data.get(), 0}, hal::TestFor(type), {0, size}, marks));
      ASSERT_OK(queue().Clear(*data));
      ASSERT_OK_AND_ASSIGN(const uint64_t count, queue().CountMarks(marks));
      ASSERT_EQ(count, size);
      ASSERT_OK(harness().CheckRows(marks, {size}, 0, 0, HitsOf(input)));
    }
  }
}

}  // namespace
}  // namespace devbroker::conformance
