// The host's side of nonzero's kernels, for any vendor: which kernel to launch, on what grid and
// with what arguments. Each function mirrors a method of hal::Queue, with addresses resolved.

#ifndef DEVBROKER_BACKENDS_KERNELS_NONZERO_LAUNCH_H_
#define DEVBROKER_BACKENDS_KERNELS_NONZERO_LAUNCH_H_

#include <cstdint>

#include "backends/hal/queue.h"
#include "backends/hal/tensor.h"
#include "backends/kernels/launch.h"
#include "backends/kernels/nonzero_arguments.h"

namespace devbroker::kernels {

// hal::Marks at a device address, which is aligned to kVectorBytes.
struct DeviceMarks {
  DevicePointer start = 0;
  uint64_t elements = 0;

  bool operator==(const DeviceMarks&) const = default;
};

uint64_t MarksBytes(uint64_t elements);

// Marks of a single tile need no scan: marking them also stores the number of hits at `total`.
inline bool NeedsScan(DeviceMarks marks) { return marks.elements > kTileElements; }

Launch<MarkArguments> PlanMark(DevicePointer input, hal::ElementTest test, hal::Range piece,
                               DeviceMarks marks, DevicePointer total);

// The kernel stores the number of hits at `total`. It can be run again on the same marks.
Launch<ScanArguments> PlanScan(DeviceMarks marks, DevicePointer total);

// `shape` has 1 to hal::kMaxRank dimensions, and fewer than 2^63 elements but at least one.
Launch<WriteArguments> PlanWrite(DeviceMarks marks, const hal::Shape& shape, uint64_t origin,
                                 hal::Range hits, DevicePointer output);

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_NONZERO_LAUNCH_H_
