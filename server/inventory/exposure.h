// What an allow-list shows of a machine.

#ifndef DEVBROKER_SERVER_INVENTORY_EXPOSURE_H_
#define DEVBROKER_SERVER_INVENTORY_EXPOSURE_H_

#include <span>
#include <string>
#include <vector>

#include "server/inventory/allow_list.h"
#include "server/inventory/device_tree.h"

namespace devbroker::server {

struct Exposure {
  // Root by root, and within a root in the order of the targets. Each device is here once.
  std::vector<const DeviceTree*> visible;
  // About targets that name what is not there, and discards that hide more than they name.
  std::vector<std::string> warnings;
};

Exposure Expose(std::span<const DeviceTree> roots, const AllowList& allow);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_EXPOSURE_H_
