#ifndef DEVBROKER_SERVER_LEASES_QUOTA_H_
#define DEVBROKER_SERVER_LEASES_QUOTA_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "server/leases/plan.h"
#include "server/leases/policy.h"

namespace devbroker::server {

// What one owner's leases have together.
struct Holdings {
  struct Amount {
    uint64_t units = 0;
    uint64_t memory = 0;
  };

  void Add(const Device& device, const Resources& resources);

  uint64_t leases = 0;
  Amount in_all;
  std::map<hal::DeviceType, Amount> by_type;
};

// What keeps an owner who has `held` from one more lease of `placements`, if anything. It is
// lasting if the lease alone is too much.
std::optional<Obstacle> FindExcess(const Quota& quota, const Holdings& held,
                                   std::span<const Placement> placements);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_QUOTA_H_
