#ifndef DEVBROKER_SERVER_SELECTION_SUPPLY_H_
#define DEVBROKER_SERVER_SELECTION_SUPPLY_H_

#include <span>

#include "absl/functional/function_ref.h"
#include "server/selection/select.h"

namespace devbroker::server {

// Says what is free on a device.
using Supply = absl::FunctionRef<Resources(const Device&)>;

// Select(), asking only about the devices that the selector and the aspects accept.
Selection Select(const Part& part, std::span<const Device> devices, Supply supply);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_SUPPLY_H_
