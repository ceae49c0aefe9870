#ifndef DEVBROKER_BACKENDS_CPU_TILE_COORDINATES_H_
#define DEVBROKER_BACKENDS_CPU_TILE_COORDINATES_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/hal/tensor.h"

namespace devbroker::cpu {

// Kernels work on tiles of this many elements, so that an offset within one fits in 16 bits.
inline constexpr uint64_t kTileElements = 16384;

// Turns offsets within a tile into coordinates, with no division and no branch.
//
// Going `offset` elements on from the tile's first, an axis steps forward
//
//   steps = (offset * multiplier + bias) >> kShift
//
// times, and loses its extent each time that the axis before it steps. That makes every value of a
// result the same arithmetic on different constants, so a vector's lanes can be any consecutive
// values, whatever the rank. To that end each table repeats past the last axis.
struct TileCoordinates {
  static constexpr int kShift = 31;
  static constexpr size_t kMaxLanes = 8;
  using Table = std::array<uint64_t, hal::kMaxRank + kMaxLanes>;

  // How often an axis steps.
  struct Pace {
    Table multiplier;
    Table bias;

    uint64_t Steps(uint64_t offset, size_t axis) const {
      return (offset * multiplier[axis] + bias[axis]) >> kShift;
    }
  };

  // For a shape of rank 1 or more, with at least one element. Call MoveTo() next.
  explicit TileCoordinates(const hal::Shape& shape);

  // Starts the tile at a row-major index.
  void MoveTo(uint64_t index);

  int64_t At(uint64_t offset, size_t axis) const {
    return static_cast<int64_t>(first[axis] + own.Steps(offset, axis) -
                                extent[axis] * outer.Steps(offset, axis));
  }

  size_t rank;
  Table extent = {};
  Table first = {};  // The coordinates of the tile's first element.
  Pace own = {};
  Pace outer = {};  // Of the axis before. Before the first axis, nothing ever steps.
  // A byte shuffle that gives each lane its row's offset, from consecutive 16-bit offsets.
  Table row_shuffle = {};
  // Whether every product within this tile has factors of 32 bits, which vectors need.
  bool narrow = true;
};

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_TILE_COORDINATES_H_
