#ifndef DEVBROKER_BACKENDS_KERNELS_BLOCK_SCAN_H_
#define DEVBROKER_BACKENDS_KERNELS_BLOCK_SCAN_H_

#include <cstdint>

#include "backends/kernels/intrinsics.h"

namespace devbroker::kernels {

struct Sums {
  uint32_t before;  // Over the threads with a lower index.
  uint32_t total;
};

// Adds up `value` over a block of kThreads threads, all of which must call. Two calls need a
// barrier between them.
template <uint32_t kThreads>
__device__ inline Sums BlockScan(uint32_t value) {
  constexpr uint32_t kWaves = kThreads / kWaveSize;
  __shared__ uint32_t wave_totals[kWaves];
  const uint32_t lane = threadIdx.x % kWaveSize;
  const uint32_t wave = threadIdx.x / kWaveSize;

  uint32_t running = value;
#pragma unroll
  for (uint32_t distance = 1; distance < kWaveSize; distance *= 2) {
    const uint32_t below = ShuffleUp(running, distance);
    if (lane >= distance) running += below;
  }
  if (lane == kWaveSize - 1) wave_totals[wave] = running;
  __syncthreads();

  Sums sums = {running - value, 0};
#pragma unroll
  for (uint32_t other = 0; other < kWaves; ++other) {
    if (other < wave) sums.before += wave_totals[other];
    sums.total += wave_totals[other];
  }
  return sums;
}

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_BLOCK_SCAN_H_
