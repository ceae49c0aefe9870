// What the host and add_scalar's kernel agree on.

#ifndef DEVBROKER_BACKENDS_KERNELS_ADD_SCALAR_ARGUMENTS_H_
#define DEVBROKER_BACKENDS_KERNELS_ADD_SCALAR_ARGUMENTS_H_

#include <cstdint>

#include "backends/kernels/device_memory.h"

namespace devbroker::kernels {

inline constexpr uint32_t kAddThreads = 256;

// The elements are a head, whole aligned vectors, and a tail. Each of the three may be empty.
struct AddScalarArguments {
  DevicePointer first;
  uint64_t vectors;
  uint32_t head;   // Fewer elements than a vector has.
  uint32_t tail;   // Likewise.
  uint32_t value;  // Unsigned, so that sums wrap around.
};

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_ADD_SCALAR_ARGUMENTS_H_
