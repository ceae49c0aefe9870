#ifndef DEVBROKER_DRAIN_OPTIONS_H_
#define DEVBROKER_DRAIN_OPTIONS_H_

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "devbroker/v1/admin.pb.h"

namespace devbroker {

struct DrainOptions {
  // For the cordon, and for the holders' notices.
  std::string reason;
  // Ends the leases that are left after this long; 0 ends them now. By default, none is ended.
  std::optional<absl::Duration> deadline;
  // Stops the waiting, with CANCELLED. The cordon and the deadline stand.
  std::stop_token stop;
  // Called on the caller's thread with the leases that are left: at the start, at each change, and
  // last with none.
  std::function<void(const v1::DrainDeviceResponse& holders)> on_holders;
};

}  // namespace devbroker

#endif  // DEVBROKER_DRAIN_OPTIONS_H_
