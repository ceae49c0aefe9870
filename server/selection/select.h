#ifndef DEVBROKER_SERVER_SELECTION_SELECT_H_
#define DEVBROKER_SERVER_SELECTION_SELECT_H_

#include <span>

#include "absl/status/status.h"
#include "server/inventory/inventory.h"
#include "server/selection/decision.h"
#include "server/selection/part.h"

namespace devbroker::server {

struct Selection {
  const Device* device = nullptr;  // Null for a refusal.
  // NO_DEVICE if no device could ever serve the part, else DEVICES_BUSY.
  absl::Status refusal;
  // Everything but the id, time, owner, purpose and lease.
  Decision decision;
};

// Chooses a device for `part`; `free` has an entry for each device. A pure function.
//
// The highest score wins, then the higher preference, then the device with the larger share of its
// units leased, then the earlier one. Without `fallback`, the default selector takes only the type
// of the best device that could ever serve the part, so a busy GPU never yields a CPU.
Selection Select(const Part& part, std::span<const Device> devices,
                 std::span<const Resources> free);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_SELECT_H_
