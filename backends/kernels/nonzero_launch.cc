#include "backends/kernels/nonzero_launch.h"

#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/numeric/int128.h"

namespace devbroker::kernels {
namespace {

static_assert(hal::kMarkAlignment % kTileElements == 0);
static_assert(hal::kMaxRank <= kMaxAxes);

uint64_t DivideUp(uint64_t value, uint64_t by) { return (value + by - 1) / by; }

// Marks are the bits, the counts and the offsets, in that order. Places are in bytes.
struct Layout {
  uint32_t tiles;
  uint64_t counts;
  uint64_t offsets;
  uint64_t end;
};

Layout LayoutOf(uint64_t elements) {
  const uint64_t tiles = DivideUp(elements, kTileElements);
  const uint64_t padded_tiles = DivideUp(tiles, kCountsPerVector) * kCountsPerVector;
  const uint64_t counts = DivideUp(elements, kMarksPerThread) * kVectorBytes;
  const uint64_t offsets = counts + padded_tiles * sizeof(uint32_t);
  return {static_cast<uint32_t>(tiles), counts, offsets, offsets + padded_tiles * sizeof(uint64_t)};
}

// Granlund and Montgomery's division by an invariant integer, for `bits`-bit arithmetic.
Divisor DivisorFor(uint64_t divisor, int bits) {
  const auto shift = static_cast<uint32_t>(std::bit_width(divisor - 1));
  const absl::uint128 excess = (uint64_t{1} << shift) - divisor;
  return {absl::Uint128Low64((excess << bits) / divisor) + 1, shift};
}

uint64_t RepeatedMask(hal::ElementTest test) {
  if (test.width >= sizeof(uint64_t)) return test.mask;
  const uint64_t ones = (uint64_t{1} << (test.width * 8)) - 1;
  return (test.mask & ones) * (~uint64_t{0} / ones);
}

}  // namespace

uint64_t MarksBytes(uint64_t elements) { return LayoutOf(elements).end; }

Launch<MarkArguments> PlanMark(DevicePointer input, hal::ElementTest test, hal::Range piece,
                               DeviceMarks marks, DevicePointer total) {
  const Layout layout = LayoutOf(marks.elements);
  const uint64_t first_tile = piece.first / kTileElements;
  return {
      .kernel = static_cast<Kernel>(std::countr_zero(test.width)),
      .blocks = LayoutOf(piece.count).tiles,
      .threads = kTileThreads,
      .arguments = {.input = input,
                    .bits = marks.start + piece.first / 8,
                    .counts = marks.start + layout.counts + first_tile * sizeof(uint32_t),
                    .offsets = marks.start + layout.offsets + first_tile * sizeof(uint64_t),
                    .total = NeedsScan(marks) ? 0 : total,
                    .elements = piece.count,
                    .mask = RepeatedMask(test)},
  };
}

Launch<ScanArguments> PlanScan(DeviceMarks marks, DevicePointer total) {
  const Layout layout = LayoutOf(marks.elements);
  return {
      .kernel = Kernel::kScan,
      .blocks = 1,
      .threads = kScanThreads,
      .arguments = {.counts = marks.start + layout.counts,
                    .offsets = marks.start + layout.offsets,
                    .total = total,
                    .tiles = layout.tiles},
  };
}

Launch<WriteArguments> PlanWrite(DeviceMarks marks, const hal::Shape& shape, uint64_t origin,
                                 hal::Range hits, DevicePointer output) {
  uint64_t shape_elements = 1;
  for (const uint64_t extent : shape) shape_elements *= extent;
  const bool narrow = shape_elements <= uint64_t{1} << 31;

  const auto rank = static_cast<uint32_t>(shape.size());
  const Layout layout = LayoutOf(marks.elements);
  Launch<WriteArguments> launch = {
      .kernel = narrow ? Kernel::kWrite32 : Kernel::kWrite64,
      .blocks = layout.tiles,
      .threads = kTileThreads,
      .arguments = {.bits = marks.start,
                    .offsets = marks.start + layout.offsets,
                    .output = output,
                    .elements = marks.elements,
                    .origin = origin,
                    .first_hit = hits.first,
                    .end_hit = hits.first + hits.count,
                    .rank = rank,
                    .rank_reciprocal = (1U << 16) / rank + 1,
                    // Four rows fill whole 32-byte sectors of memory, whatever the rank.
                    .pass_rows = kTileThreads / rank / 4 * 4},
  };
  uint64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    launch.arguments.axes[axis] = {DivisorFor(stride, narrow ? 32 : 64), shape[axis]};
    stride *= shape[axis];
  }
  return launch;
}

}  // namespace devbroker::kernels
