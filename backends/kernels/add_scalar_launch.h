// The host's side of add_scalar's kernel, for any vendor.

#ifndef DEVBROKER_BACKENDS_KERNELS_ADD_SCALAR_LAUNCH_H_
#define DEVBROKER_BACKENDS_KERNELS_ADD_SCALAR_LAUNCH_H_

#include <cstdint>

#include "backends/kernels/add_scalar_arguments.h"
#include "backends/kernels/launch.h"

namespace devbroker::kernels {

// Mirrors hal::Queue::AddScalar().
Launch<AddScalarArguments> PlanAddScalar(DevicePointer first, uint64_t elements, int32_t value);

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_ADD_SCALAR_LAUNCH_H_
