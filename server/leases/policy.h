// The rules that an operator sets for leases. They can change while the daemon runs.

#ifndef DEVBROKER_SERVER_LEASES_POLICY_H_
#define DEVBROKER_SERVER_LEASES_POLICY_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "backends/hal/device_info.h"
#include "server/selection/trace.h"

namespace devbroker::server {

// What is absent has no limit.
struct Allowance {
  std::optional<uint64_t> units;
  std::optional<uint64_t> memory;

  bool operator==(const Allowance&) const = default;
};

// The most that one owner's active leases may have together.
struct Quota {
  std::optional<uint64_t> leases;
  Allowance in_all;
  std::map<hal::DeviceType, Allowance> by_type;

  bool operator==(const Quota&) const = default;
};

struct Policy {
  const Quota& QuotaOf(const std::string& owner) const {
    const auto own = quotas.find(owner);
    return own == quotas.end() ? default_quota : own->second;
  }

  Quota default_quota;
  std::map<std::string, Quota> quotas;     // By owner. Each replaces the default whole.
  uint64_t max_leases_per_owner = 16'384;  // Whatever the quota. Ending leases count.
  // These two spare a lease that has no TTL, and the second one a lease for a program.
  std::optional<absl::Duration> max_lifetime;
  std::optional<absl::Duration> idle_timeout;
  absl::Duration preemption_grace = absl::Seconds(30);
  TraceLevel trace = TraceLevel::kChosen;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_POLICY_H_
