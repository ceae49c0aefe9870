// How the host and every kernel speak of the device's memory.

#ifndef DEVBROKER_BACKENDS_KERNELS_DEVICE_MEMORY_H_
#define DEVBROKER_BACKENDS_KERNELS_DEVICE_MEMORY_H_

#include <cstdint>

namespace devbroker::kernels {

using DevicePointer = uint64_t;

// The most that a thread loads or stores at once, from an address that is a multiple of it.
inline constexpr uint32_t kVectorBytes = 16;

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_DEVICE_MEMORY_H_
