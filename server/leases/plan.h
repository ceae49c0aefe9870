#ifndef DEVBROKER_SERVER_LEASES_PLAN_H_
#define DEVBROKER_SERVER_LEASES_PLAN_H_

#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "server/leases/ledger.h"
#include "server/selection/select.h"

namespace devbroker::server {

struct Placement {
  const Device* device = nullptr;
  Resources resources;
  Decision decision;
};

// What to do with a request: refuse it, let it wait, or grant every part.
struct Plan {
  std::optional<Reason> refusal;
  Decision refusing_decision;
  // The request can be served once this device's ending leases or borrowing job are done.
  const Device* awaited = nullptr;
  // The earlier parts, in a plan that is refused or has to wait.
  std::vector<Placement> placements;
};

// Places the parts in turn, each in what the earlier ones have left. What has one of the `passing`
// uses will be free in a moment. Devices are chosen as if it were free already, so that the choice
// does not hang on how fast another lease is cleaned up. A pure function.
Plan MakePlan(std::span<const Part> parts, const Ledger& ledger,
              std::initializer_list<Use> passing = {});

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_PLAN_H_
