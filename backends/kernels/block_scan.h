#ifndef DEVBROKER_BACKENDS_KERNELS_BLOCK_SCAN_H_
#define DEVBROKER_BACKENDS_KERNELS_BLOCK_SCAN_H_

#include <cstdint>

#include "backends/kernels/intrinsics.h"

namespace devbroker::kernels {

struct Sums {
  uint32_t before;  // Over the earlier waves for SumWaves, and the earlier threads for BlockScan.
  uint32_t total;
};

// These add up `value` over a block of kThreads threads, all of which must call. Two calls need a
// barrier between them.

template <uint32_t kThreads>
__device__ inline Sums SumWaves(uint32_t value) {
  constexpr uint32_t kWaves = kThreads / kWaveSize;
  static_assert(kWaves <= kWaveSize);
  __shared__ uint32_t wave_totals[kWaves];
  const uint32_t lane = threadIdx.x % kWaveSize;
  const uint32_t wave = threadIdx.x / kWaveSize;

  const uint32_t own = WaveSum(value);
  if (lane == 0) wave_totals[wave] = own;
  __syncthreads();
  const uint32_t other = lane < kWaves ? wave_totals[lane] : 0;
  return {WaveSum(lane < wave ? other : 0), WaveSum(other)};
}

template <uint32_t kThreads>
__device__ inline Sums BlockScan(uint32_t value) {
  uint32_t running = value;
#pragma unroll
  for (uint32_t distance = 1; distance < kWaveSize; distance *= 2) {
    const uint32_t below = ShuffleUp(running, distance);
    if (threadIdx.x % kWaveSize >= distance) running += below;
  }
  const Sums waves = SumWaves<kThreads>(value);
  return {waves.before + running - value, waves.total};
}

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_BLOCK_SCAN_H_
