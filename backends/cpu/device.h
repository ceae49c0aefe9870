#ifndef DEVBROKER_BACKENDS_CPU_DEVICE_H_
#define DEVBROKER_BACKENDS_CPU_DEVICE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "backends/cpu/affinity.h"
#include "backends/hal/device.h"

namespace devbroker::cpu {

// The hardware threads of some units. Every core's first comes before any core's second, so a job
// that needs few threads gives each a core to itself.
absl::StatusOr<CpuList> CpusOf(const hal::DeviceInfo& info, const hal::UnitSet& units);

std::unique_ptr<hal::Device> MakeDevice(hal::DeviceInfo info);

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_DEVICE_H_
