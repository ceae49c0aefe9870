#include <cstdint>

// Stores the number of the SM that runs each block. Blocks linger, so that a large grid reaches
// every SM that it may use.
extern "C" __global__ void ProbeSms(uint32_t* sm_of_block) {
  constexpr long long kLingerCycles = 100000;
  const long long start = clock64();
  while (clock64() - start < kLingerCycles) {
  }
  uint32_t sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  if (threadIdx.x == 0) sm_of_block[blockIdx.x] = sm;
}
