// Nonzero's first phase: reads a tile of the input once, and keeps a bit for each element, or
// a list of a few hits, and the tile's count.

#ifndef DEVBROKER_BACKENDS_KERNELS_MARK_TILE_H_
#define DEVBROKER_BACKENDS_KERNELS_MARK_TILE_H_

#include <cstdint>
#include <type_traits>

#include "backends/kernels/block_scan.h"
#include "backends/kernels/intrinsics.h"
#include "backends/kernels/list_bits.h"
#include "backends/kernels/nonzero_arguments.h"

namespace devbroker::kernels {

// A bit for each byte of `word` that is not zero.
__device__ inline uint32_t TestBytes(uint32_t word) {
  const uint32_t top_bits = (((word & 0x7f7f7f7fU) + 0x7f7f7f7fU) | word) & 0x80808080U;
  return (top_bits * 0x00204081U) >> 28;  // The product gathers bits 7, 15, 23 and 31.
}

__device__ inline uint32_t TestHalves(uint32_t word) {
  return ((word & 0xffffU) != 0) | (word > 0xffffU) << 1;
}

// A bit for each element of `vector` that is not zero.
template <uint32_t kWidth>
__device__ inline uint32_t TestVector(uint4 vector, uint64_t mask) {
  const uint32_t x = vector.x & static_cast<uint32_t>(mask);
  const uint32_t y = vector.y & static_cast<uint32_t>(mask >> 32);
  const uint32_t z = vector.z & static_cast<uint32_t>(mask);
  const uint32_t w = vector.w & static_cast<uint32_t>(mask >> 32);
  if constexpr (kWidth == 1) {
    return TestBytes(x) | TestBytes(y) << 4 | TestBytes(z) << 8 | TestBytes(w) << 12;
  } else if constexpr (kWidth == 2) {
    return TestHalves(x) | TestHalves(y) << 2 | TestHalves(z) << 4 | TestHalves(w) << 6;
  } else if constexpr (kWidth == 4) {
    return (x != 0) | (y != 0) << 1 | (z != 0) << 2 | (w != 0) << 3;
  } else if constexpr (kWidth == 8) {
    return ((x | y) != 0) | ((z | w) != 0) << 1;
  } else {
    return (x | y | z | w) != 0;
  }
}

// Tests an element that is in no whole vector, and so is narrower than one.
template <uint32_t kWidth>
__device__ inline bool TestElement(DevicePointer element, uint64_t mask) {
  using Bits = std::conditional_t<kWidth <= 2, std::conditional_t<kWidth == 1, uint8_t, uint16_t>,
                                  std::conditional_t<kWidth == 4, uint32_t, uint64_t>>;
  return (*reinterpret_cast<const Bits*>(element) & mask) != 0;
}

// Tests `count` vectors and packs their bits into `bits`, followed by zeros up to a multiple of
// kMarksPerThread.
template <uint32_t kWidth>
__device__ inline void TestVectors(const uint4* vectors, uint32_t count, uint64_t mask,
                                   uint4* bits) {
  constexpr uint32_t kLoadsInFlight = 4;
  constexpr uint32_t kBitsPerVector = kVectorBytes / kWidth;
  using Pack = std::conditional_t<kWidth == 1, uint16_t, uint8_t>;
  constexpr uint32_t kLanesPerPack = sizeof(Pack) * 8 / kBitsPerVector;

  for (uint32_t first = 0; first < count; first += kLoadsInFlight * kTileThreads) {
    uint4 loaded[kLoadsInFlight];
#pragma unroll
    for (uint32_t load = 0; load < kLoadsInFlight; ++load) {
      const uint32_t index = first + load * kTileThreads + threadIdx.x;
      loaded[load] = index < count ? LoadOnce(vectors + index) : uint4{0, 0, 0, 0};
    }
#pragma unroll
    for (uint32_t load = 0; load < kLoadsInFlight; ++load) {
      const uint32_t index = first + load * kTileThreads + threadIdx.x;
      uint32_t pack = TestVector<kWidth>(loaded[load], mask);
#pragma unroll
      for (uint32_t lanes = 1; lanes < kLanesPerPack; lanes *= 2) {
        pack |= ShuffleXor(pack, lanes) << (lanes * kBitsPerVector);
      }
      if (threadIdx.x % kLanesPerPack == 0) {
        reinterpret_cast<Pack*>(bits)[index / kLanesPerPack] = static_cast<Pack>(pack);
      }
    }
  }
}

// A tile is a head, up to the first vector boundary; a body of whole vectors; and a tail. Head and
// tail are read by element, so no load strays outside the input.
template <uint32_t kWidth>
__device__ inline void MarkTile(const MarkArguments& arguments) {
  constexpr uint32_t kPerVector = kVectorBytes / kWidth;
  constexpr uint32_t kEdgeLanes = 16;  // More than a head or a tail has elements.
  __shared__ uint4 body_bits[kTileThreads];
  __shared__ uint32_t edge_bits;  // The head's, then from bit kEdgeLanes the tail's.

  const uint32_t thread = threadIdx.x;
  const uint64_t first = uint64_t{blockIdx.x} * kTileElements;
  const DevicePointer input = arguments.input + first * kWidth;
  const uint64_t left = arguments.elements - first;
  const uint32_t elements = left < kTileElements ? left : kTileElements;
  const uint32_t to_boundary = (0 - input) % kVectorBytes / kWidth;
  const uint32_t head = to_boundary < elements ? to_boundary : elements;
  const uint32_t body = (elements - head) / kPerVector * kPerVector;

  if (thread < kWaveSize) {
    const bool in_head = thread < kEdgeLanes;
    const uint32_t element = in_head ? thread : head + body + thread - kEdgeLanes;
    const bool exists = element < (in_head ? head : elements);
    const uint64_t votes =
        Ballot(exists && TestElement<kWidth>(input + element * kWidth, arguments.mask));
    if (thread == 0) edge_bits = static_cast<uint32_t>(votes);
  }
  TestVectors<kWidth>(reinterpret_cast<const uint4*>(input + head * kWidth), body / kPerVector,
                      arguments.mask, body_bits);
  __syncthreads();

  // Moves the body's bits up to make room for the head's, and adds the tail's.
  const uint32_t start = thread * kMarksPerThread;
  const uint4 own = start < body ? body_bits[thread] : uint4{0, 0, 0, 0};
  uint32_t words[4] = {own.x, own.y, own.z, own.w};
  if (body != elements) {
    uint32_t carry = edge_bits % (1U << kEdgeLanes);
    if (thread > 0) {
      const uint64_t below = start - kMarksPerThread < body ? body_bits[thread - 1].w : 0;
      carry = below << head >> 32;
    }
    const uint64_t tail = uint64_t{edge_bits >> kEdgeLanes} << (head + body) % 32;
    const uint32_t tail_word = (head + body) / 32;
#pragma unroll
    for (uint32_t i = 0; i < 4; ++i) {
      const uint64_t moved = uint64_t{words[i]} << head;
      words[i] = static_cast<uint32_t>(moved) | carry;
      carry = moved >> 32;
      if (thread * 4 + i == tail_word) words[i] |= static_cast<uint32_t>(tail);
      if (thread * 4 + i == tail_word + 1) words[i] |= static_cast<uint32_t>(tail >> 32);
    }
  }

  const uint32_t count =
      PopCount(words[0]) + PopCount(words[1]) + PopCount(words[2]) + PopCount(words[3]);
  const Sums hits = BlockScan<kTileThreads>(count);
  const DevicePointer marks = arguments.bits + first / 8;
  if (elements == kTileElements && hits.total <= kMaxListedHits) {
    ListBits(words, start, reinterpret_cast<uint16_t*>(marks) + hits.before + count);
  } else if (start < elements) {
    reinterpret_cast<uint4*>(marks)[thread] = uint4{words[0], words[1], words[2], words[3]};
  }
  if (thread != 0) return;
  reinterpret_cast<uint32_t*>(arguments.counts)[blockIdx.x] = hits.total;
  if (arguments.total != 0) {
    *reinterpret_cast<uint64_t*>(arguments.offsets) = hits.total;
    *reinterpret_cast<uint64_t*>(arguments.total) = hits.total;
  }
}

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_MARK_TILE_H_
