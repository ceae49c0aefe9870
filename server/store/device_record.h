#ifndef DEVBROKER_SERVER_STORE_DEVICE_RECORD_H_
#define DEVBROKER_SERVER_STORE_DEVICE_RECORD_H_

#include <optional>
#include <string>

#include "absl/time/time.h"
#include "server/clock/clock.h"

namespace devbroker::server {

struct Cordon {
  std::string reason;  // The admin's own words.
  std::string admin;
  absl::Time time;
  bool draining = false;
  // When a drain ends the leases that are left. No lease outlives the boot that this belongs to.
  std::optional<Instant> deadline;
};

struct Quarantine {
  std::string reason;  // The last fault.
  absl::Time time;
};

// What keeps a device closed across restarts.
struct DeviceRecord {
  std::string id;
  std::optional<Cordon> cordon;
  std::optional<Quarantine> quarantine;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_DEVICE_RECORD_H_
