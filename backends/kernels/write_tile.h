// Nonzero's second phase: turns a tile's bits into rows of coordinates.

#ifndef DEVBROKER_BACKENDS_KERNELS_WRITE_TILE_H_
#define DEVBROKER_BACKENDS_KERNELS_WRITE_TILE_H_

#include <cstdint>

#include "backends/kernels/block_scan.h"
#include "backends/kernels/intrinsics.h"
#include "backends/kernels/list_bits.h"
#include "backends/kernels/nonzero_arguments.h"

namespace devbroker::kernels {

// A round lists up to this many hits in shared memory: a word of marks for each thread.
inline constexpr uint32_t kRoundHits = kTileThreads * 32;

// A block's waves wait for one another after this many passes of stores. Memory takes writes faster
// when they arrive in the order of their addresses.
inline constexpr uint32_t kBurstPasses = 4;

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

// Lists a round's hits by their positions in the tile, and returns their number. The round starts
// at position `first`, and each thread takes kWords consecutive words of its marks.
template <uint32_t kWords>
__device__ inline uint32_t ListHits(const WriteArguments& arguments, uint32_t tile, uint32_t first,
                                    uint16_t* positions) {
  struct alignas(kWords * sizeof(uint32_t)) Words {
    uint32_t at[kWords];
  };
  const uint32_t position = first + threadIdx.x * kWords * 32;
  const uint64_t element = uint64_t{tile} * kTileElements + position;
  Words words = {};
  if (element < arguments.elements) {
    words = *reinterpret_cast<const Words*>(arguments.bits + element / 8);
  }
  uint32_t count = 0;
#pragma unroll
  for (const uint32_t word : words.at) count += PopCount(word);
  const Sums sums = BlockScan<kTileThreads>(count);
  ListBits(words.at, position, positions + sums.before + count);
  __syncthreads();
  return sums.total;
}

// ListHits(), for a tile whose marks are a list already.
__device__ inline uint32_t CopyHits(const WriteArguments& arguments, uint32_t tile, uint32_t hits,
                                    uint16_t* positions) {
  const DevicePointer list = arguments.bits + uint64_t{tile} * kTileElements / 8;
  if (threadIdx.x < hits)
    positions[threadIdx.x] = reinterpret_cast<const uint16_t*>(list)[threadIdx.x];
  __syncthreads();
  return hits;
}

// A sparse tile takes one round and a dense one four. A round lists its hits, then stores their
// rows in passes. A pass is a whole number of rows with a thread for each value, so stores are
// coalesced and a thread stays with one axis, whatever the rank.
template <typename Index>
__device__ inline void WriteTile(const WriteArguments& arguments) {
  __shared__ uint16_t positions[kRoundHits];
  // Backwards, because the marks that were written last are the likeliest to be in the cache.
  const uint32_t tile = gridDim.x - 1 - blockIdx.x;

  const auto* offsets = reinterpret_cast<const uint64_t*>(arguments.offsets);
  const uint64_t tile_begin = tile == 0 ? 0 : offsets[tile - 1];
  const uint64_t tile_end = offsets[tile];
  const uint64_t first_hit = tile_begin > arguments.first_hit ? tile_begin : arguments.first_hit;
  const uint64_t end_hit = tile_end < arguments.end_hit ? tile_end : arguments.end_hit;
  if (first_hit >= end_hit) return;
  const uint32_t hits = tile_end - tile_begin;
  const bool sparse = hits <= kRoundHits;
  const bool is_list = hits <= kMaxListedHits && tile < arguments.elements / kTileElements;

  const uint32_t rank = arguments.rank;
  const uint32_t pass_rows = arguments.pass_rows;
  const uint32_t pass_values = pass_rows * rank;
  uint64_t* output =
      reinterpret_cast<uint64_t*>(arguments.output) + (first_hit - arguments.first_hit) * rank;
  // Threads are rotated within the pass, so that waves store to whole cache lines.
  const uint32_t skew = reinterpret_cast<uintptr_t>(output) / sizeof(uint64_t) % 16;
  const uint32_t value = threadIdx.x - skew + (threadIdx.x < skew ? pass_values : 0);
  const uint32_t row = value * arguments.rank_reciprocal >> 16;
  const Coordinate<Index> coordinate(arguments, value - row * rank);
  const Index origin = arguments.origin + uint64_t{tile} * kTileElements;
  output += value;

  // From here on, hits are numbered within the tile.
  const uint32_t end = end_hit - tile_begin;
  uint32_t hit = threadIdx.x < pass_values ? first_hit - tile_begin + row : end;
  for (uint32_t first = 0, begin = 0; begin < end; first += kRoundHits) {
    const uint32_t listed = begin + (is_list  ? CopyHits(arguments, tile, hits, positions)
                                     : sparse ? ListHits<4>(arguments, tile, first, positions)
                                              : ListHits<1>(arguments, tile, first, positions));
    const uint32_t stop = listed < end ? listed : end;
    for (uint32_t burst = begin; burst < stop; burst += kBurstPasses * pass_rows) {
      if (burst != begin) __syncthreads();
#pragma unroll
      for (uint32_t pass = 0; pass < kBurstPasses && hit < stop; ++pass) {
        StoreOnce(output, coordinate.Of(origin + positions[hit - begin]));
        hit += pass_rows;
        output += pass_values;
      }
    }
    begin = listed;
    if (sparse || first + kRoundHits == kTileElements) break;
  }
}

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_WRITE_TILE_H_
