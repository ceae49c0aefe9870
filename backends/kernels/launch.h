// The kernels in entry_points.cu, and what it takes to start one, for any vendor.

#ifndef DEVBROKER_BACKENDS_KERNELS_LAUNCH_H_
#define DEVBROKER_BACKENDS_KERNELS_LAUNCH_H_

#include <array>
#include <cstdint>

namespace devbroker::kernels {

// Indices into kKernelNames. A mark kernel has the width of its elements in bytes, and a write
// kernel that of its indices in bits.
enum class Kernel : uint8_t {
  kMark1,
  kMark2,
  kMark4,
  kMark8,
  kMark16,
  kScan,
  kWrite32,
  kWrite64,
  kAddScalar
};
inline constexpr std::array kKernelNames = {"Mark1", "Mark2",   "Mark4",   "Mark8",    "Mark16",
                                            "Scan",  "Write32", "Write64", "AddScalar"};

template <typename Arguments>
struct Launch {
  Kernel kernel;
  uint32_t blocks;
  uint32_t threads;
  Arguments arguments;
};

}  // namespace devbroker::kernels

#endif  // DEVBROKER_BACKENDS_KERNELS_LAUNCH_H_
