#ifndef DEVBROKER_SERVER_LEASES_PLAN_H_
#define DEVBROKER_SERVER_LEASES_PLAN_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "server/selection/select.h"

namespace devbroker::server {

struct Placement {
  const Device* device = nullptr;
  Resources resources;
  Decision decision;
};

// What to do with a request: refuse it, let it wait, or grant every part.
struct Plan {
  absl::Status refusal;
  Decision refusing_decision;
  // The request can be served once this device's ending leases or borrowing job are done.
  const Device* awaited = nullptr;
  std::vector<Placement> placements;
};

// Places the parts in turn. `free` and `expected` have an entry for each device: what is free now,
// and what will be in a moment. Devices are chosen by what is expected, so that the choice does not
// hang on how fast another lease is cleaned up. A pure function.
Plan MakePlan(std::span<const Part> parts, std::span<const Device> devices,
              std::vector<Resources> free, std::vector<Resources> expected);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_PLAN_H_
