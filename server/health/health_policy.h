// The rules that an operator sets for drivers. They can change while the daemon runs.

#ifndef DEVBROKER_SERVER_HEALTH_HEALTH_POLICY_H_
#define DEVBROKER_SERVER_HEALTH_HEALTH_POLICY_H_

#include <cstdint>
#include <optional>

#include "absl/time/time.h"

namespace devbroker::server {

// Every number is above zero, and only `idle_release` may be infinite.
struct HealthPolicy {
  // What a call to a driver may take, besides an allowance for its size.
  absl::Duration call_deadline = absl::Seconds(30);
  // This many faults within `fault_window` quarantine a device.
  uint32_t faults_to_quarantine = 3;
  absl::Duration fault_window = absl::Minutes(10);
  // The wait for a quarantined device's first probe. It doubles after each that fails, up to 32
  // times this.
  absl::Duration probe_interval = absl::Seconds(10);
  // How long a driver with no call and no buffer keeps its process, on any type of device. If
  // absent, a CPU's keeps it for good, and any other's for a minute.
  std::optional<absl::Duration> idle_release;

  bool operator==(const HealthPolicy&) const = default;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_HEALTH_HEALTH_POLICY_H_
