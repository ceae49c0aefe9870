// Nonzero's two phases, shared out among a team. hal::Queue has their contracts.

#ifndef DEVBROKER_BACKENDS_CPU_NONZERO_H_
#define DEVBROKER_BACKENDS_CPU_NONZERO_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/thread_team.h"
#include "backends/hal/queue.h"

namespace devbroker::cpu {

// The layout of a marks buffer.
struct TileMarks {
  static uint64_t BytesFor(uint64_t elements);

  TileMarks(std::byte* memory, uint64_t elements);

  std::span<TileBits> bits;
  // One more than there are tiles. MarkNonzero() leaves each tile's count here, and CountMarks()
  // turns it into the number of hits before the tile.
  std::span<uint64_t> hits;
};

absl::Status MarkNonzero(ThreadTeam& team, const std::byte* input, hal::ElementTest test,
                         hal::Range piece, TileMarks marks);

uint64_t CountMarks(TileMarks marks);

absl::Status WriteCoordinates(ThreadTeam& team, TileMarks marks, const hal::Shape& shape,
                              uint64_t origin, hal::Range hits, int64_t* output);

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_NONZERO_H_
