// Finds the installed drivers, and asks each what it sees.

#ifndef DEVBROKER_SERVER_DRIVERS_DISCOVERY_H_
#define DEVBROKER_SERVER_DRIVERS_DISCOVERY_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "backends/hal/device_info.h"

namespace devbroker::server {

// Numbered like devbroker.v1.DriverState.
enum class DriverState : uint8_t { kAvailable = 1, kAbsent, kFailed };

struct DriverListing {
  std::string backend;
  std::filesystem::path program;
  DriverState state = DriverState::kFailed;
  std::string reason;  // Why it is absent or failed.
  std::string runtime_version;
  std::vector<hal::DeviceInfo> devices;
  std::vector<std::string> unreadable;
  bool answered = false;  // Whether the program ran, and said what it sees.
};

// Whether two descriptions agree in every field.
bool SameDescription(const hal::DeviceInfo& a, const hal::DeviceInfo& b);

// Runs every program `devbroker-driver-BACKEND` in `folder` at once, and gives them `timeout` to
// list their devices. Only a folder that can't be read is an error.
absl::StatusOr<std::vector<DriverListing>> DiscoverDrivers(const std::filesystem::path& folder,
                                                           absl::Duration timeout);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_DISCOVERY_H_
