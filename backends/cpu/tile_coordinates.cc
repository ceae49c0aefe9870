#include "backends/cpu/tile_coordinates.h"

#include <algorithm>
#include <limits>

namespace devbroker::cpu {
namespace {

constexpr uint64_t kOne = uint64_t{1} << TileCoordinates::kShift;

// Multiplying by a rounded-up reciprocal divides exactly while dividend * divisor <= kOne. Divisors
// are at most a tile, and dividends under two.
static_assert(2 * kTileElements * kTileElements <= kOne);

void Repeat(TileCoordinates::Table& table, size_t rank) {
  for (size_t i = 0; i < TileCoordinates::kMaxLanes; ++i) table[rank + i] = table[i];
}

}  // namespace

TileCoordinates::TileCoordinates(const hal::Shape& shape) : rank(shape.size()) {
  uint64_t stride = 1;
  for (size_t axis = rank; axis-- > 0;) {
    extent[axis] = shape[axis];
    own.multiplier[axis] = stride <= kTileElements ? (kOne + stride - 1) / stride : 1;
    if (axis + 1 < rank) outer.multiplier[axis + 1] = own.multiplier[axis];
    stride *= shape[axis];
  }
  Repeat(extent, rank);
  Repeat(own.multiplier, rank);
  Repeat(outer.multiplier, rank);
  for (size_t lane = 0, row = 0; lane < rank + kMaxLanes; ++lane) {
    if (lane == (row + 1) * rank) ++row;
    // Bytes 2 * row and 2 * row + 1, then six that the shuffle sets to zero.
    row_shuffle[lane] = 0x8080'8080'8080'0100 + 0x0202 * row;
  }
}

void TileCoordinates::MoveTo(uint64_t index) {
  uint64_t stride = 1;
  uint64_t since_step = 0;
  for (size_t axis = rank; axis-- > 0;) {
    // An axis with a stride longer than the tile steps at most once, when the bias overflows.
    own.bias[axis] = stride <= kTileElements ? since_step * own.multiplier[axis]
                                             : kOne - std::min(stride - since_step, kTileElements);
    if (axis + 1 < rank) outer.bias[axis + 1] = own.bias[axis];
    const uint64_t carry = index < extent[axis] ? 0 : index / extent[axis];
    first[axis] = index - carry * extent[axis];
    index = carry;
    since_step += first[axis] * stride;
    stride *= extent[axis];
  }
  Repeat(first, rank);
  Repeat(own.bias, rank);
  Repeat(outer.bias, rank);
  narrow = true;
  for (size_t axis = 1; axis < rank; ++axis) {
    if (extent[axis] > std::numeric_limits<uint32_t>::max() &&
        outer.Steps(kTileElements - 1, axis) > 0) {
      narrow = false;
    }
  }
}

}  // namespace devbroker::cpu
