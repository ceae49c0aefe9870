// The marks are those of backends/kernels: a bit for each element, then each tile's count, then
// each tile's end in the result. Its plans, for buffers at address 0, give the offsets and the
// divisors.

#include "backends/cl_kernels/launch.h"

#include <algorithm>

#include "backends/kernels/nonzero_launch.h"

namespace devbroker::cl_kernels {
namespace {

// These are as in kernels.cl.
static_assert(kernels::kTileElements == 32768 && kernels::kMarksPerThread == 128);
constexpr uint64_t kAddElements = 4096;
constexpr uint64_t kClearBytes = 65536;
// All 64 would take more than the 1,024 bytes of arguments that every device allows.
constexpr uint32_t kAxesPerLaunch = 8;
constexpr uint64_t kFirstGroup = 0;

std::vector<Argument> Arguments(const auto&... values) { return {Argument(values)...}; }

uint32_t GroupsFor(uint64_t work, uint64_t share) { return (work + share - 1) / share; }

kernels::DeviceMarks AtZero(hal::Marks marks) { return {0, marks.elements}; }

// A divisor for each axis of a launch.
struct Divisors {
  void Set(uint32_t place, kernels::Divisor divisor) {
    multipliers[place] = divisor.multiplier;
    shifts |= uint64_t{divisor.shift} << (8 * place);
  }

  std::array<uint64_t, kAxesPerLaunch> multipliers = {};
  uint64_t shifts = 0;
};

}  // namespace

uint64_t MarksBytes(uint64_t elements) { return kernels::MarksBytes(elements); }

Launch PlanMark(hal::Address input, hal::ElementTest test, hal::Range piece, hal::Marks marks) {
  const auto plan = kernels::PlanMark(0, test, piece, AtZero(marks), 0);
  return {Kernel::kMark, plan.blocks,
          Arguments(kFirstGroup, input.buffer, input.offset, marks.buffer, plan.arguments.bits,
                    plan.arguments.counts, piece.count, plan.arguments.mask, test.width)};
}

Launch PlanScan(hal::Marks marks) {
  const kernels::ScanArguments scan = kernels::PlanScan(AtZero(marks), 0).arguments;
  return {Kernel::kScan, 1, Arguments(marks.buffer, scan.counts, scan.offsets, scan.tiles)};
}

hal::Address TotalOf(hal::Marks marks) {
  const kernels::ScanArguments scan = kernels::PlanScan(AtZero(marks), 0).arguments;
  return {marks.buffer, scan.offsets + (scan.tiles - 1) * sizeof(uint64_t)};
}

std::vector<Launch> PlanWrite(hal::Marks marks, const hal::Shape& shape, uint64_t origin,
                              hal::Range hits, hal::Address output) {
  const auto plan = kernels::PlanWrite(AtZero(marks), shape, origin, hits, 0);
  const kernels::WriteArguments& write = plan.arguments;
  const uint32_t narrow = plan.kernel == kernels::Kernel::kWrite32 ? 1 : 0;

  std::vector<Launch> launches;
  for (uint32_t first = 0; first < write.rank; first += kAxesPerLaunch) {
    const uint32_t axes = std::min(kAxesPerLaunch, write.rank - first);
    Divisors strides;
    Divisors outer_strides;
    std::array<uint64_t, kAxesPerLaunch> extents = {};
    for (uint32_t place = 0; place < axes; ++place) {
      const uint32_t axis = first + place;
      strides.Set(place, write.axes[axis].stride);
      if (axis == 0) continue;  // Nothing is outside it, so nothing is subtracted.
      outer_strides.Set(place, write.axes[axis - 1].stride);
      extents[place] = write.axes[axis].extent;
    }
    launches.push_back(
        {Kernel::kWrite, plan.blocks,
         Arguments(kFirstGroup, marks.buffer, write.offsets, marks.elements, output.buffer,
                   output.offset + first * sizeof(int64_t), origin, write.first_hit, write.end_hit,
                   write.rank, axes, narrow, strides.multipliers, outer_strides.multipliers,
                   extents, strides.shifts, outer_strides.shifts)});
  }
  return launches;
}

Launch PlanAddScalar(hal::Address first, uint64_t elements, int32_t value) {
  return {Kernel::kAddScalar, GroupsFor(elements, kAddElements),
          Arguments(kFirstGroup, first.buffer, first.offset, elements, value)};
}

Launch PlanClear(hal::Buffer& buffer) {
  return {Kernel::kClear, GroupsFor(buffer.size(), kClearBytes),
          Arguments(kFirstGroup, &buffer, buffer.size())};
}

Launch PartOf(Launch launch, uint32_t part, uint32_t parts) {
  if (parts == 1) return launch;
  const uint64_t first = uint64_t{launch.groups} * part / parts;
  const uint64_t end = uint64_t{launch.groups} * (part + 1) / parts;
  launch.groups = static_cast<uint32_t>(end - first);
  launch.first_group += first;
  launch.arguments.front() = Argument(launch.first_group);
  return launch;
}

std::vector<Launch> PartsOf(const Launch& launch, uint32_t max_groups) {
  const uint32_t count = GroupsFor(launch.groups, max_groups);
  std::vector<Launch> parts;
  parts.reserve(count);
  for (uint32_t part = 0; part < count; ++part) parts.push_back(PartOf(launch, part, count));
  return parts;
}

}  // namespace devbroker::cl_kernels
