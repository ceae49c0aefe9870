// What the host and nonzero's kernels agree on. Each kernel takes one of these structs by value.

#ifndef DEVBROKER_BACKENDS_KERNELS_NONZERO_ARGUMENTS_H_
#define DEVBROKER_BACKENDS_KERNELS_NONZERO_ARGUMENTS_H_

#include <cstdint>

#include "backends/kernels/device_memory.h"

namespace devbroker::kernels {

// A block of kTileThreads handles one tile, and each of its threads one 16-byte vector of marks.
inline constexpr uint32_t kMarksPerThread = kVectorBytes * 8;
inline constexpr uint32_t kTileThreads = 256;
inline constexpr uint32_t kTileElements = kTileThreads * kMarksPerThread;

// A whole tile with at most this many hits keeps their 16-bit positions in place of its bits, which
// saves writing and reading most of those.
inline constexpr uint32_t kMaxListedHits = kTileThreads;

// The scan is a single block, whose threads take a vector of counts at a time.
inline constexpr uint32_t kScanThreads = 1024;
inline constexpr uint32_t kCountsPerVector = kVectorBytes / sizeof(uint32_t);

inline constexpr uint32_t kMaxAxes = 64;

// The pointers are those of the piece's first tile.
struct MarkArguments {
  DevicePointer input;
  DevicePointer bits;
  DevicePointer counts;
  DevicePointer offsets;
  DevicePointer total;  // Null unless there is only one tile, which then does the scan's job too.
  uint64_t elements;
  uint64_t mask;  // The element's mask, repeated to fill 64 bits.
};

struct ScanArguments {
  DevicePointer counts;   // A uint32_t for each tile: its hits. Padded to whole vectors.
  DevicePointer offsets;  // A uint64_t for each count: the hits up to the end of that tile.
  DevicePointer total;    // One uint64_t.
  uint64_t tiles;
};

// With N-bit arithmetic, and n < 2^(N-1), n / divisor = (high half of n * multiplier + n) >> shift.
struct Divisor {
  uint64_t multiplier;
  uint32_t shift;
};

struct Axis {
  Divisor stride;
  uint64_t extent;
};

struct WriteArguments {
  DevicePointer bits;
  DevicePointer offsets;
  DevicePointer output;
  uint64_t elements;
  uint64_t origin;
  uint64_t first_hit;
  uint64_t end_hit;
  uint32_t rank;
  uint32_t rank_reciprocal;  // thread / rank = thread * rank_reciprocal >> 16.
  uint32_t pass_rows;        // The rows that a block stores at once, with a thread for each value.
  Axis axes[kMaxAxes];
};

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_NONZERO_ARGUMENTS_H_
