// Nonzero's second phase: shapes, windows and origins.

#include <algorithm>
#include <random>

#include "tests/conformance/device_test.h"

namespace devbroker::conformance {
namespace {

using hal::DataType;
using hal::Shape;
using CoordinatesTest = DeviceTest;

constexpr uint64_t Bit(int number) { return uint64_t{1} << number; }

Input RandomBools(uint64_t elements, double density, uint64_t seed = 1) {
  return RandomInput(DataType::kBool, elements, density, seed);
}

TEST_F(CoordinatesTest, AKnownAnswer) {
  const Input input{
      DataType::kUint8,
      {std::byte{0}, std::byte{7}, std::byte{0}, std::byte{1}, std::byte{0}, std::byte{9}}};
  EXPECT_OK(
      CompareRows(CoordinatesOf(HitsOf(input), {2, 3}), std::vector<int64_t>{0, 1, 1, 0, 1, 2}, 2));
  EXPECT_OK(harness().Check(input, {2, 3}));
}

TEST_F(CoordinatesTest, EveryRank) {
  std::mt19937_64 random(1);
  for (size_t rank = 1; rank <= hal::kMaxRank; ++rank) {
    Shape shape(rank, 1);
    while (ElementsOf(shape) < 10'000) shape[random() % rank] += 1 + random() % 2;
    for (const double density : {0.01, 0.6}) {
      ASSERT_OK(harness().Check(RandomBools(ElementsOf(shape), density, rank), shape));
    }
    ASSERT_OK(harness().Check(RandomBools(1, 1.0), Shape(rank, 1)));
  }
}

TEST_F(CoordinatesTest, OddShapesAndDimensionsOfOne) {
  const std::vector<Shape> shapes = {
      {1, 70'001},           {70'001, 1},      {35'003, 2},
      {2, 35'003},           {23'339, 3},      {3, 32'768},
      {3, 32'769},           {1, 70'001, 1},   {41, 43, 47},
      {41, 1, 1999},         {150, 151, 3},    {17'001, 2, 2},
      {2, 2, 17'001},        {5, 64, 4, 64},   {17, 19, 1, 211},
      {7, 61, 59, 3},        {9, 9, 9, 9, 11}, {3, 5, 7, 11, 13, 5},
      {5, 5, 5, 5, 5, 5, 5}, Shape(8, 4),      {3, 1, 5, 7, 1, 11, 13, 5},
      Shape(10, 3),          Shape(16, 2)};
  for (const Shape& shape : shapes) {
    for (const double density : {0.001, 0.03, 0.5, 1.0}) {
      ASSERT_OK(harness().Check(RandomBools(ElementsOf(shape), density), shape)) << density;
    }
  }
}

TEST_F(CoordinatesTest, EveryShortRowLength) {
  constexpr uint64_t kElements = 5000;
  ASSERT_OK(harness().Mark(RandomBools(kElements, 0.6)));
  for (uint64_t length = 1; length <= 130; ++length) {
    ASSERT_OK(harness().CheckAll({kElements, length}));
    ASSERT_OK(harness().CheckAll({kElements, 3, length}));
  }
}

TEST_F(CoordinatesTest, ClusteredHits) {
  const Shape shape = {30, 7, 101, 99};
  Input input{DataType::kBool, Bytes(ElementsOf(shape))};
  std::mt19937_64 random(2);
  for (const uint64_t length : {1, 63, 64, 65, 700, 5000, 40'000, 150'000}) {
    std::fill_n(&input.bytes[random() % (input.bytes.size() - length)], length, std::byte{1});
  }
  EXPECT_OK(harness().Check(input, shape));
  EXPECT_OK(harness().CheckAll({ElementsOf(shape)}));
  EXPECT_OK(harness().CheckAll({210, 9999}));
}

// Large enough to be shared among threads, and to bypass caches.
// A driver may keep the marks of a sparse stretch in another form than those of a dense one.
TEST_F(CoordinatesTest, StretchesWithHitsAroundEachPowerOfTwo) {
  constexpr uint64_t kStretch = hal::kMarkAlignment;
  Input input{DataType::kBool};
  std::mt19937_64 random(1);
  for (uint64_t power = 2; power < kStretch; power *= 2) {
    for (const uint64_t hits : {power - 1, power, power + 1}) {
      Bytes stretch(kStretch);
      std::fill_n(stretch.begin(), hits, std::byte{1});
      std::ranges::shuffle(stretch, random);
      input.bytes.insert(input.bytes.end(), stretch.begin(), stretch.end());
    }
  }
  input.bytes.insert(input.bytes.end(), 100, std::byte{1});
  EXPECT_OK(harness().Check(input, {input.elements() / 4, 4}));
}

TEST_F(CoordinatesTest, LargeResults) {
  ASSERT_OK(harness().Mark(RandomBools(3'000'000, 0.5)));
  const uint64_t hits = harness().hits().size();
  for (const Shape& shape : {Shape{3'000'000}, {3000, 1000}, {1000, 1000, 3}, {12, 64, 64, 64}}) {
    EXPECT_OK(harness().CheckAll(shape));
    EXPECT_OK(harness().CheckWindow(shape, 0, {12'345, hits - 23'456}, shape.size() * 2 - 1));
  }
}

TEST_F(CoordinatesTest, WindowsWriteNothingElse) {
  const std::vector<Shape> shapes = {
      {120'120}, {120, 1001}, {120, 143, 7}, {10, 12, 13, 77}, {2, 3, 4, 5, 7, 11, 13}};
  std::mt19937_64 random(3);
  for (const double density : {0.002, 0.4, 1.0}) {
    ASSERT_OK(harness().Mark(RandomBools(120'120, density)));
    const uint64_t hits = harness().hits().size();
    std::vector<hal::Range> windows = {{0, 1}, {hits - 1, 1}, {1, hits - 2}};
    for (uint64_t count = 1; count < hits; count = 2 * count + random() % 2) {
      windows.push_back({random() % (hits - count), count});
    }
    for (const Shape& shape : shapes) {
      for (const hal::Range window : windows) {
        ASSERT_OK(harness().CheckWindow(shape, 0, window, random() % 8)) << window.count;
      }
    }
  }
}

TEST_F(CoordinatesTest, WindowsAroundEveryBoundary) {
  const Shape shape = {3, 33'000};
  ASSERT_OK(harness().Mark(RandomBools(ElementsOf(shape), 1.0)));
  for (uint64_t power = 32; power <= 65'536; power *= 2) {
    for (const uint64_t edge : {power - 1, power, power + 1}) {
      ASSERT_OK(harness().CheckWindow(shape, 0, {edge, 30}));
      ASSERT_OK(harness().CheckWindow(shape, 0, {edge - 30, 30}));
    }
  }
}

TEST_F(CoordinatesTest, OriginsUpToTheLargestTensor) {
  constexpr uint64_t kElements = 40'000;
  Shape binary(hal::kMaxRank, 2);
  binary[0] = binary[40] = 1;
  const std::vector<Shape> shapes = {{Bit(63) - 1},
                                     {Bit(32) + kElements},
                                     {65'536, 65'536},
                                     {65'535, 65'537},
                                     {Bit(31) - 1, 2},
                                     {3, Bit(61) + 1},
                                     {Bit(61) + 1, 3},
                                     {Bit(31) + 11, Bit(31) - 1},
                                     {1000, Bit(32)},
                                     {1000, Bit(32) - 1},
                                     {1000, Bit(32) + 1},
                                     {Bit(40), 4096},
                                     {7, Bit(33) + 5, 1001},
                                     {2'000'003, 2'000'029, 2'000'039},
                                     {Bit(40), 64, 64, 64},
                                     {50'021, 50'023, 1, 50'033, 50'047},
                                     Shape(8, 233),
                                     Shape(39, 3),
                                     binary};
  for (const double density : {0.002, 0.2}) {
    ASSERT_OK(harness().Mark(RandomBools(kElements, density)));
    for (const Shape& shape : shapes) {
      const uint64_t last = ElementsOf(shape) - kElements;
      const uint64_t first_carry = ElementsOf(shape) / shape[0];
      for (const uint64_t origin : {uint64_t{1}, Bit(31) - 999, Bit(32) - 999, Bit(32), Bit(53) + 1,
                                    first_carry - 999, last}) {
        if (origin > last) continue;
        ASSERT_OK(harness().CheckAll(shape, origin));
      }
    }
  }
}

}  // namespace
}  // namespace devbroker::conformance
