#ifndef DEVBROKER_BACKENDS_HAL_DEVICE_H_
#define DEVBROKER_BACKENDS_HAL_DEVICE_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/hal/context.h"
#include "backends/hal/device_info.h"

namespace devbroker::hal {

// An open device. Thread-safe.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // Makes a memory domain whose members each run on the given units. There is at least one member,
  // and each has at least one unit, all in range. Members and contexts may overlap: keeping leases
  // apart is the caller's job.
  virtual absl::StatusOr<std::unique_ptr<Context>> CreateContext(
      const std::vector<UnitSet>& members) = 0;
};

}  // namespace devbroker::hal

#endif  // DEVBROKER_BACKENDS_HAL_DEVICE_H_
