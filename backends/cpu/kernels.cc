#include "backends/cpu/kernels.h"

#include <algorithm>
#include <bit>
#include <cstring>

// The kernels gain nothing from the variants of AVX-512, and they need vectors of a fixed size.
#define HWY_DISABLED_TARGETS \
  ((HWY_AVX3 - 1) | HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels.cc"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace devbroker::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

static_assert(std::endian::native == std::endian::little);

constexpr size_t kWordBits = 64;
constexpr size_t kLineBytes = 64;
constexpr size_t kLineValues = kLineBytes / sizeof(int64_t);
// The processor's own prefetching stops at the end of each page. A prefetch never faults.
constexpr size_t kPrefetchBytes = 4096;

// A bit for each of 64 elements, which are made of kParts values of type T.
template <typename T, size_t kParts>
HWY_INLINE uint64_t MarkWord(const void* input, T mask) {
  const hn::CappedTag<T, kWordBits> d;
  constexpr size_t kLanes = hn::MaxLanes(d);
  uint64_t zeros = 0;
#pragma GCC unroll 16
  for (size_t i = 0; i < kWordBits; i += kLanes) {
    const T* values = static_cast<const T*>(input) + i * kParts;
    auto elements = hn::LoadU(d, values);
    if constexpr (kParts == 2) {
      auto imaginary = elements;
      hn::LoadInterleaved2(d, values, elements, imaginary);
      elements = hn::Or(elements, imaginary);
    }
    uint64_t lanes = 0;
    hn::StoreMaskBits(d, hn::Eq(hn::And(elements, hn::Set(d, mask)), hn::Zero(d)),
                      reinterpret_cast<uint8_t*>(&lanes));
    zeros |= lanes << i;
  }
  return ~zeros;
}

template <typename T, size_t kParts = 1>
uint64_t MarkElements(const std::byte* input, uint64_t elements, uint64_t mask, TileBits& bits) {
  constexpr size_t kWidth = sizeof(T) * kParts;
  uint64_t hits = 0;
  size_t word = 0;
  for (; word < elements / kWordBits; ++word, input += kWordBits * kWidth) {
#pragma GCC unroll 16
    for (size_t line = 0; line < kWordBits * kWidth; line += kLineBytes) {
      __builtin_prefetch(input + kPrefetchBytes + line, 0, 2);
    }
    bits[word] = MarkWord<T, kParts>(input, static_cast<T>(mask));
    hits += hwy::PopCount(bits[word]);
  }
  if (elements % kWordBits != 0) {
    T padded[kWordBits * kParts] = {};
    std::memcpy(padded, input, elements % kWordBits * kWidth);
    bits[word] = MarkWord<T, kParts>(padded, static_cast<T>(mask));
    hits += hwy::PopCount(bits[word++]);
  }
  std::fill(bits.begin() + word, bits.end(), 0);
  return hits;
}

uint64_t MarkTile(const std::byte* input, uint64_t elements, hal::ElementTest test,
                  TileBits& bits) {
  switch (test.width) {
    case 1:
      return MarkElements<uint8_t>(input, elements, test.mask, bits);
    case 2:
      return MarkElements<uint16_t>(input, elements, test.mask, bits);
    case 4:
      return MarkElements<uint32_t>(input, elements, test.mask, bits);
    case 8:
      return MarkElements<uint64_t>(input, elements, test.mask, bits);
    default:
      return MarkElements<uint64_t, 2>(input, elements, test.mask, bits);
  }
}

// Visits only the words that have hits.
void ListSparseHits(const TileBits& bits, uint16_t* offsets) {
  for (size_t group = 0; group < bits.size(); group += kWordBits) {
    uint64_t occupied = MarkWord<uint64_t, 1>(&bits[group], ~uint64_t{0});
    for (; occupied != 0; occupied &= occupied - 1) {
      const size_t index = group + std::countr_zero(occupied);
      uint64_t word = bits[index];
      uint16_t* const end = offsets + hwy::PopCount(word);
      // Writing a few too many is cheaper than a branch on the exact number.
      do {
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i, word &= word - 1) {
          *offsets++ = static_cast<uint16_t>(index * kWordBits + std::countr_zero(word));
        }
      } while (word != 0);
      offsets = end;
    }
  }
}

#if HWY_TARGET == HWY_SCALAR

void ListDenseHits(const TileBits& bits, uint16_t* offsets) { ListSparseHits(bits, offsets); }

#else

// For each byte, the positions of its set bits.
alignas(16) constexpr auto kBitPositions = [] {
  std::array<std::array<uint16_t, 8>, 256> table = {};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    for (uint16_t bit = 0, found = 0; bit < 8; ++bit) {
      if ((byte >> bit) % 2 == 1) table[byte][found++] = bit;
    }
  }
  return table;
}();

// Takes the same time for any bits.
void ListDenseHits(const TileBits& bits, uint16_t* offsets) {
  const hn::Full128<uint16_t> d;
  const auto* bytes = reinterpret_cast<const uint8_t*>(bits.data());
  auto first = hn::Zero(d);
#pragma GCC unroll 8
  for (size_t i = 0; i < sizeof(bits); ++i) {
    const uint64_t byte = bytes[i];
    hn::StoreU(hn::Add(first, hn::Load(d, kBitPositions[byte].data())), d, offsets);
    offsets += hwy::PopCount(byte);
    first = hn::Add(first, hn::Set(d, 8));
  }
}

#endif

void ListHits(const TileBits& bits, uint64_t hits, TileOffsets& offsets) {
  if (hits < kTileElements / 32) {
    ListSparseHits(bits, offsets.data());
  } else {
    ListDenseHits(bits, offsets.data());
  }
}

// The next value of a result to be written.
struct Cursor {
  const uint16_t* offset;
  size_t axis;
  int64_t* output;
};

HWY_INLINE void WriteValues(const TileCoordinates& tile, size_t count, Cursor& at) {
  for (size_t i = 0; i < count; ++i) {
    *at.output++ = tile.At(*at.offset, at.axis);
    const bool row_ends = ++at.axis == tile.rank;
    at.offset += row_ends ? 1 : 0;
    at.axis = row_ends ? 0 : at.axis;
  }
}

#if HWY_TARGET == HWY_SCALAR

template <Stores>
void WriteLines(const TileCoordinates& tile, size_t lines, Cursor& at) {
  WriteValues(tile, lines * kLineValues, at);
}

#else

using Tag = hn::CappedTag<uint64_t, TileCoordinates::kMaxLanes>;
using Vector = hn::Vec<Tag>;

HWY_INLINE Vector MultiplyNarrow(Vector a, Vector b) {
  const hn::Repartition<uint32_t, Tag> halves;
  return hn::MulEven(hn::BitCast(halves, a), hn::BitCast(halves, b));
}

// TileCoordinates::At() for a vector of consecutive values, the first of which is on `axis`.
class LaneCoordinates {
 public:
  HWY_INLINE LaneCoordinates(const TileCoordinates& tile, size_t axis)
      : shuffle_(hn::LoadU(Tag(), &tile.row_shuffle[axis])),
        first_(hn::LoadU(Tag(), &tile.first[axis])),
        extent_(hn::LoadU(Tag(), &tile.extent[axis])),
        own_multiplier_(hn::LoadU(Tag(), &tile.own.multiplier[axis])),
        own_bias_(hn::LoadU(Tag(), &tile.own.bias[axis])),
        outer_multiplier_(hn::LoadU(Tag(), &tile.outer.multiplier[axis])),
        outer_bias_(hn::LoadU(Tag(), &tile.outer.bias[axis])) {}

  HWY_INLINE Vector At(const uint16_t* offsets) const {
    const hn::Repartition<uint8_t, Tag> bytes;
    const auto rows = hn::LoadDup128(bytes, reinterpret_cast<const uint8_t*>(offsets));
    const Vector offset =
        hn::BitCast(Tag(), hn::TableLookupBytesOr0(rows, hn::BitCast(bytes, shuffle_)));
    return hn::Sub(hn::Add(first_, Steps(offset, own_multiplier_, own_bias_)),
                   MultiplyNarrow(extent_, Steps(offset, outer_multiplier_, outer_bias_)));
  }

 private:
  static HWY_INLINE Vector Steps(Vector offset, Vector multiplier, Vector bias) {
    return hn::ShiftRight<TileCoordinates::kShift>(
        hn::Add(MultiplyNarrow(offset, multiplier), bias));
  }

  Vector shuffle_, first_, extent_, own_multiplier_, own_bias_, outer_multiplier_, outer_bias_;
};

template <Stores kStores>
HWY_INLINE void StoreVector(Vector values, int64_t* output) {
  if constexpr (kStores == Stores::kStreaming) {
    hn::Stream(values, Tag(), reinterpret_cast<uint64_t*>(output));
  } else {
    __builtin_prefetch(output + kPrefetchBytes / sizeof(int64_t), 1);
    hn::Store(values, Tag(), reinterpret_cast<uint64_t*>(output));
  }
}

// Writes whole, aligned cache lines.
template <Stores kStores>
void WriteLines(const TileCoordinates& tile, size_t lines, Cursor& at) {
  constexpr uint32_t kLanes = hn::MaxLanes(Tag());
  const size_t rank = tile.rank;
  const size_t whole_rows = kLanes / static_cast<uint32_t>(rank);
  const size_t extra_axes = kLanes - whole_rows * rank;
  auto [offset, axis, output] = at;
  const int64_t* const end = output + lines * kLineValues;
  if (extra_axes == 0) {
    // Each lane keeps its axis, so the constants stay in registers.
    const LaneCoordinates lanes(tile, axis);
    for (; output != end; output += kLanes, offset += whole_rows) {
      StoreVector<kStores>(lanes.At(offset), output);
    }
  } else {
    for (; output != end; output += kLanes) {
      StoreVector<kStores>(LaneCoordinates(tile, axis).At(offset), output);
      axis += extra_axes;
      offset += whole_rows + (axis >= rank ? 1 : 0);
      axis -= axis >= rank ? rank : 0;
    }
  }
  at = {offset, axis, output};
}

#endif

void WriteRows(const TileCoordinates& tile, std::span<const uint16_t> offsets, Stores stores,
               int64_t* output) {
  const size_t values = offsets.size() * tile.rank;
  const size_t to_line = -reinterpret_cast<uintptr_t>(output) % kLineBytes / sizeof(int64_t);
  const size_t head = tile.narrow ? std::min(values, to_line) : values;
  const size_t lines = (values - head) / kLineValues;
  Cursor at{offsets.data(), 0, output};
  // The last line is shared with the next tile, so it goes through the cache in either case.
  __builtin_prefetch(output + head + lines * kLineValues, 1);
  WriteValues(tile, head, at);
  if (stores == Stores::kStreaming) {
    WriteLines<Stores::kStreaming>(tile, lines, at);
  } else {
    WriteLines<Stores::kCached>(tile, lines, at);
  }
  WriteValues(tile, (values - head) % kLineValues, at);
}

void AddToEach(uint32_t* elements, size_t count, uint32_t value) {
  const hn::ScalableTag<uint32_t> d;
  const auto addend = hn::Set(d, value);
  const size_t whole = count - count % hn::Lanes(d);
  for (size_t i = 0; i < whole; i += hn::Lanes(d)) {
    hn::StoreU(hn::Add(hn::LoadU(d, elements + i), addend), d, elements + i);
  }
  for (size_t i = whole; i < count; ++i) elements[i] += value;
}

int64_t Target() { return HWY_TARGET; }

}  // namespace
}  // namespace devbroker::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace devbroker::cpu {

HWY_EXPORT(MarkTile);
HWY_EXPORT(ListHits);
HWY_EXPORT(WriteRows);
HWY_EXPORT(AddToEach);
HWY_EXPORT(Target);

uint64_t MarkTile(const std::byte* input, uint64_t elements, hal::ElementTest test,
                  TileBits& bits) {
  return HWY_DYNAMIC_DISPATCH(MarkTile)(input, elements, test, bits);
}

void ListHits(const TileBits& bits, uint64_t hits, TileOffsets& offsets) {
  HWY_DYNAMIC_DISPATCH(ListHits)(bits, hits, offsets);
}

void WriteRows(const TileCoordinates& tile, std::span<const uint16_t> offsets, Stores stores,
               int64_t* output) {
  HWY_DYNAMIC_DISPATCH(WriteRows)(tile, offsets, stores, output);
}

void FlushStores() { hwy::FlushStream(); }

void AddToEach(uint32_t* elements, size_t count, uint32_t value) {
  HWY_DYNAMIC_DISPATCH(AddToEach)(elements, count, value);
}

std::string InstructionSet() {
  const int64_t target = HWY_DYNAMIC_DISPATCH(Target)();
  return target == HWY_AVX3 ? "AVX-512" : hwy::TargetName(target);
}

}  // namespace devbroker::cpu
#endif
