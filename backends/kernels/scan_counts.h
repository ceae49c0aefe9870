// Between nonzero's phases: turns the tiles' counts into their places in the result.

#ifndef DEVBROKER_BACKENDS_KERNELS_SCAN_COUNTS_H_
#define DEVBROKER_BACKENDS_KERNELS_SCAN_COUNTS_H_

#include <cstdint>

#include "backends/kernels/block_scan.h"
#include "backends/kernels/nonzero_arguments.h"

namespace devbroker::kernels {

// One block is enough: each of its rounds covers 2^27 elements.
__device__ inline void ScanCounts(const ScanArguments& arguments) {
  const auto* counts = reinterpret_cast<const uint4*>(arguments.counts);
  auto* offsets = reinterpret_cast<ulonglong2*>(arguments.offsets);
  const uint64_t tiles = arguments.tiles;

  const auto load = [&](uint64_t vector) {
    return vector * kCountsPerVector < tiles ? counts[vector] : uint4{0, 0, 0, 0};
  };

  uint64_t total = 0;
  uint4 next = load(threadIdx.x);
  for (uint64_t first = 0; first * kCountsPerVector < tiles; first += kScanThreads) {
    const uint64_t vector = first + threadIdx.x;
    const uint64_t tile = vector * kCountsPerVector;
    uint4 hits = next;
    next = load(vector + kScanThreads);
    // The padding of the last vector holds anything.
    hits.y = hits.x + (tile + 1 < tiles ? hits.y : 0);
    hits.z = hits.y + (tile + 2 < tiles ? hits.z : 0);
    hits.w = hits.z + (tile + 3 < tiles ? hits.w : 0);
    const Sums sums = BlockScan<kScanThreads>(hits.w);
    if (tile < tiles) {
      const uint64_t before = total + sums.before;
      offsets[2 * vector] = ulonglong2{before + hits.x, before + hits.y};
      offsets[2 * vector + 1] = ulonglong2{before + hits.z, before + hits.w};
    }
    total += sums.total;
    __syncthreads();
  }
  if (threadIdx.x == 0) *reinterpret_cast<uint64_t*>(arguments.total) = total;
}

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_SCAN_COUNTS_H_
