#ifndef DEVBROKER_BACKENDS_KERNELS_LIST_BITS_H_
#define DEVBROKER_BACKENDS_KERNELS_LIST_BITS_H_

#include <cstdint>

#include "backends/kernels/intrinsics.h"

namespace devbroker::kernels {

// Writes the positions of the set bits in rising order, so that they end just before `end`. The
// first bit has the position `first`.
template <uint32_t kWords>
__device__ inline void ListBits(const uint32_t (&words)[kWords], uint32_t first, uint16_t* end) {
  // Backwards, because the highest bit is the cheapest to find.
#pragma unroll
  for (uint32_t i = kWords; i-- > 0;) {
    for (uint32_t word = words[i]; word != 0;) {
      const uint32_t bit = HighestSetBit(word);
      *--end = first + i * 32 + bit;
      word ^= 1U << bit;
    }
  }
}

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_LIST_BITS_H_
