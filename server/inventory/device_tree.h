// A device with its sub-devices, before the allow-list has picked among them.

#ifndef DEVBROKER_SERVER_INVENTORY_DEVICE_TREE_H_
#define DEVBROKER_SERVER_INVENTORY_DEVICE_TREE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "backends/hal/device_info.h"
#include "server/inventory/split.h"

namespace devbroker::server {

// Children and grandchildren, which is as deep as an allow-list reaches.
inline constexpr size_t kSubDeviceLevels = 2;

struct DeviceTree {
  std::string id;
  std::string backend;
  hal::DeviceInfo info;                 // Less its list of units, which parts would copy.
  hal::UnitSet unit_ids;                // Indices into the root's topology.
  std::vector<hal::UnitInfo> topology;  // Empty but for a root.
  std::vector<DeviceTree> sub_devices;
};

// A root with all the units of `info`, and no sub-devices yet.
DeviceTree RootOf(std::string id, std::string backend, hal::DeviceInfo info);

// The sub-device `<parent's id>.<position>`, with `units` and their share of the memory.
DeviceTree PartOf(const DeviceTree& parent, size_t position, hal::UnitSet units, Topology topology);

// Gives `device` the sub-devices that `next_partitionable` yields, `levels` deep.
void DeriveSubDevices(DeviceTree& device, Topology topology, size_t levels);

// `amount` * `part` / `whole`, rounded down and without overflow. 0 if `whole` is.
uint64_t Proportion(uint64_t amount, uint64_t part, uint64_t whole);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_DEVICE_TREE_H_
