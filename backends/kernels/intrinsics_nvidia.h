// intrinsics.h for nvcc.

#ifndef DEVBROKER_BACKENDS_KERNELS_INTRINSICS_NVIDIA_H_
#define DEVBROKER_BACKENDS_KERNELS_INTRINSICS_NVIDIA_H_

#include <cstdint>

namespace devbroker::kernels {

inline constexpr uint32_t kWaveSize = 32;

__device__ inline uint64_t Ballot(bool vote) { return __ballot_sync(~0U, vote); }
__device__ inline uint32_t ShuffleUp(uint32_t value, uint32_t lanes) {
  return __shfl_up_sync(~0U, value, lanes);
}
__device__ inline uint32_t ShuffleXor(uint32_t value, uint32_t lanes) {
  return __shfl_xor_sync(~0U, value, lanes);
}
__device__ inline uint32_t WaveSum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(~0U, value);
#else
  for (uint32_t lanes = 1; lanes < kWaveSize; lanes *= 2) value += ShuffleXor(value, lanes);
  return value;
#endif
}

__device__ inline uint32_t PopCount(uint32_t bits) { return __popc(bits); }
__device__ inline uint32_t HighestSetBit(uint32_t bits) {
  uint32_t bit;
  asm("bfind.u32 %0, %1;" : "=r"(bit) : "r"(bits));
  return bit;
}
__device__ inline uint32_t MultiplyHigh(uint32_t a, uint32_t b) { return __umulhi(a, b); }
__device__ inline uint64_t MultiplyHigh(uint64_t a, uint64_t b) { return __umul64hi(a, b); }

__device__ inline uint4 LoadOnce(const uint4* from) { return __ldcs(from); }
__device__ inline void StoreOnce(uint64_t* to, uint64_t value) { __stcs(to, value); }

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_INTRINSICS_NVIDIA_H_
