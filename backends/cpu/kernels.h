// The jobs' innermost loops, in the best instruction set that the processor has.

#ifndef DEVBROKER_BACKENDS_CPU_KERNELS_H_
#define DEVBROKER_BACKENDS_CPU_KERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "backends/cpu/tile_coordinates.h"
#include "backends/hal/tensor.h"

namespace devbroker::cpu {

// A bit for each element of a tile.
using TileBits = std::array<uint64_t, kTileElements / 64>;

// The offsets of a tile's hits. Kernels read and write whole vectors, so there is room to spare.
using TileOffsets = std::array<uint16_t, kTileElements + 16>;

enum class Stores : uint8_t {
  kCached,
  // Bypasses the caches, which saves reading the output before it is written. A thread must call
  // FlushStores() before another uses the output.
  kStreaming,
};

// Sets all of `bits` from up to a tile of elements, and returns the number of hits.
uint64_t MarkTile(const std::byte* input, uint64_t elements, hal::ElementTest test, TileBits& bits);

// Lists the bits that are set, ascending. `hits` is their number.
void ListHits(const TileBits& bits, uint64_t hits, TileOffsets& offsets);

// Writes a row of coordinates for each of `offsets`, which is a part of a TileOffsets.
void WriteRows(const TileCoordinates& tile, std::span<const uint16_t> offsets, Stores stores,
               int64_t* output);

void FlushStores();

// Unsigned, so that sums wrap around.
void AddToEach(uint32_t* elements, size_t count, uint32_t value);

// The instruction set in use, such as "AVX2".
std::string InstructionSet();

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_KERNELS_H_
