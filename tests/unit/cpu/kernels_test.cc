// What the conformance suite reaches only on a machine with many cores, or only by chance.

#include "backends/cpu/kernels.h"

#include <gtest/gtest.h>

#include <vector>

#include "tests/conformance/device_test.h"

namespace devbroker::cpu {
namespace {

TEST(KernelsTest, StreamingStoresAtEveryRankAndAlignment) {
  constexpr uint64_t kOrigin = 12'345;
  constexpr int64_t kGuard = -1;
  std::vector<uint64_t> hits;
  TileOffsets offsets = {};
  for (uint16_t offset = 3; offset < kTileElements; offset += 97) {
    offsets[hits.size()] = offset;
    hits.push_back(offset);
  }
  for (size_t rank = 1; rank <= 20; ++rank) {
    hal::Shape shape(rank, 3);
    shape.front() = 100'000;
    TileCoordinates tile(shape);
    tile.MoveTo(kOrigin);
    for (size_t skew = 0; skew < 8; ++skew) {
      std::vector<int64_t> expected = conformance::CoordinatesOf(hits, shape, kOrigin);
      expected.insert(expected.begin(), skew, kGuard);
      expected.insert(expected.end(), 8, kGuard);
      std::vector<int64_t> actual(expected.size(), kGuard);
      WriteRows(tile, std::span(offsets).first(hits.size()), Stores::kStreaming, &actual[skew]);
      FlushStores();
      ASSERT_OK(conformance::CompareRows(actual, expected, 1)) << "rank " << rank;
    }
  }
}

// A rounded reciprocal errs most on the largest dividend, just before a step.
TEST(KernelsTest, DivisionIsExactForEveryRowLength) {
  for (uint64_t length = 1; length <= kTileElements + 2; ++length) {
    TileCoordinates tile({3 * kTileElements, length});
    tile.MoveTo(length - 1);
    const uint64_t last_step = (kTileElements - 2) / length * length + 1;
    for (const uint64_t offset : {uint64_t{0}, last_step - 1, last_step, kTileElements - 1}) {
      const uint64_t index = length - 1 + offset;
      ASSERT_EQ(tile.At(offset, 0), static_cast<int64_t>(index / length)) << length;
      ASSERT_EQ(tile.At(offset, 1), static_cast<int64_t>(index % length)) << length;
    }
  }
}

}  // namespace
}  // namespace devbroker::cpu
