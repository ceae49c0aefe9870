// Nonzero's second phase: turns a tile's bits into rows of coordinates.

#ifndef DEVBROKER_BACKENDS_KERNELS_WRITE_TILE_H_
#define DEVBROKER_BACKENDS_KERNELS_WRITE_TILE_H_

#include <cstdint>

#include "backends/kernels/block_scan.h"
#include "backends/kernels/intrinsics.h"
#include "backends/kernels/nonzero_arguments.h"

namespace devbroker::kernels {

// The hits that a block lists in shared memory at a time.
inline constexpr uint32_t kRoundHits = 8192;

// Where a round keeps a hit. The gaps spread the threads of a dense tile over the memory banks.
__device__ constexpr uint32_t SlotOf(uint32_t hit) { return hit + hit / kMarksPerThread * 2; }

// Finds the coordinate of a row-major index along one axis.
template <typename Index>
class Coordinate {
 public:
  __device__ Coordinate(const WriteArguments& arguments, uint32_t axis)
      : stride_(arguments.axes[axis].stride),
        outer_stride_(arguments.axes[axis == 0 ? 0 : axis - 1].stride),
        extent_(axis == 0 ? 0 : arguments.axes[axis].extent) {}

  __device__ Index Of(Index index) const {
    return Divide(index, stride_) - Divide(index, outer_stride_) * extent_;
  }

 private:
  __device__ static Index Divide(Index index, Divisor by) {
    return (MultiplyHigh(index, static_cast<Index>(by.multiplier)) + index) >> by.shift;
  }

  Divisor stride_;
  Divisor outer_stride_;
  Index extent_;
};

// In each round the threads first list the positions of the hits, then write the rows in passes.
// A pass is a whole number of rows with a thread for each value, so stores are coalesced and a
// thread stays with one axis, whatever the rank.
template <typename Index>
__device__ inline void WriteTile(const WriteArguments& arguments) {
  __shared__ uint16_t positions[SlotOf(kRoundHits)];
  const uint32_t thread = threadIdx.x;
  const uint32_t tile = blockIdx.x;

  const auto* offsets = reinterpret_cast<const uint64_t*>(arguments.offsets);
  const uint64_t tile_begin = tile == 0 ? 0 : offsets[tile - 1];
  const uint64_t tile_end = offsets[tile];
  const uint64_t first_hit = tile_begin > arguments.first_hit ? tile_begin : arguments.first_hit;
  const uint64_t end_hit = tile_end < arguments.end_hit ? tile_end : arguments.end_hit;
  if (first_hit >= end_hit) return;

  const uint64_t vector = uint64_t{tile} * kTileThreads + thread;
  const uint4 own = vector * kMarksPerThread < arguments.elements
                        ? reinterpret_cast<const uint4*>(arguments.bits)[vector]
                        : uint4{0, 0, 0, 0};

  // Threads are shifted back by `skew` values, so that waves store to whole cache lines.
  const uint32_t rank = arguments.rank;
  uint64_t* output =
      reinterpret_cast<uint64_t*>(arguments.output) + (first_hit - arguments.first_hit) * rank;
  const uint32_t skew = reinterpret_cast<uintptr_t>(output) / sizeof(uint64_t) % 16;
  const uint32_t pass_rows = kTileThreads / rank / 4 * 4;
  const uint32_t pass_values = pass_rows * rank;
  const uint32_t value = thread + pass_values - skew;  // Counted from the pass before the first.
  const uint32_t axis = value % rank;
  const Coordinate<Index> coordinate(arguments, axis);
  const Index origin = arguments.origin + uint64_t{tile} * kTileElements;

  // From here on, hits are numbered within the tile.
  uint32_t words[4] = {own.x, own.y, own.z, own.w};
  uint32_t next_hit =
      BlockScan<kTileThreads>(PopCount(own.x) + PopCount(own.y) + PopCount(own.z) + PopCount(own.w))
          .before;
  const uint32_t end = end_hit - tile_begin;
  for (uint32_t begin = first_hit - tile_begin; begin < end; begin += kRoundHits) {
    const uint32_t rows = end - begin < kRoundHits ? end - begin : kRoundHits;
#pragma unroll
    for (uint32_t i = 0; i < 4; ++i) {
      for (; words[i] != 0 && next_hit < begin + rows; words[i] &= words[i] - 1, ++next_hit) {
        if (next_hit < begin) continue;
        positions[SlotOf(next_hit - begin)] =
            thread * kMarksPerThread + i * 32 + LowestSetBit(words[i]);
      }
    }
    __syncthreads();

    if (thread < pass_values) {
      const auto count = static_cast<int32_t>(rows);
      for (auto row = static_cast<int32_t>(value / rank - pass_rows); row < count;
           row += pass_rows) {
        if (row < 0) continue;
        StoreOnce(output + (row * rank + axis), coordinate.Of(origin + positions[SlotOf(row)]));
      }
    }
    output += kRoundHits * rank;
    __syncthreads();
  }
}

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_WRITE_TILE_H_
