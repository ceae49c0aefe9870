#include "backends/hal/device_info.h"

namespace devbroker::hal {

absl::string_view NameOf(DeviceType type) {
  switch (type) {
    case DeviceType::kCpu:
      return "cpu";
    case DeviceType::kGpu:
      return "gpu";
    case DeviceType::kAccelerator:
      return "accelerator";
  }
  return "unknown";
}

absl::string_view NameOf(Enforcement enforcement) {
  switch (enforcement) {
    case Enforcement::kAdvisory:
      return "advisory";
    case Enforcement::kLimited:
      return "limited";
    case Enforcement::kExclusive:
      return "exclusive";
  }
  return "unknown";
}

}  // namespace devbroker::hal
