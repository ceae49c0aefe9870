#include "server/inventory/device_tree.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"

namespace devbroker::server {
namespace {

std::optional<uint32_t> NodeOf(const hal::UnitInfo& unit) {
  const auto node = unit.domains.find(hal::AffinityDomain::kNuma);
  return node == unit.domains.end() ? std::nullopt : std::optional(node->second);
}

std::optional<uint32_t> SharedNode(Topology topology, const hal::UnitSet& units) {
  const std::optional<uint32_t> node = NodeOf(topology[units.front()]);
  const auto is_there = [&](uint32_t unit) { return NodeOf(topology[unit]) == node; };
  return std::ranges::all_of(units, is_there) ? node : std::nullopt;
}

}  // namespace

DeviceTree RootOf(std::string id, std::string backend, hal::DeviceInfo info) {
  std::vector<hal::UnitInfo> topology = std::exchange(info.units, {});
  hal::UnitSet units(topology.size());
  std::iota(units.begin(), units.end(), 0);
  return {std::move(id), std::move(backend), std::move(info), std::move(units),
          std::move(topology)};
}

DeviceTree PartOf(const DeviceTree& parent, size_t position, hal::UnitSet units,
                  Topology topology) {
  DeviceTree part{absl::StrCat(parent.id, ".", position), parent.backend, parent.info};
  hal::DeviceInfo& info = part.info;
  info.memory_bytes = Proportion(info.memory_bytes, units.size(), parent.unit_ids.size());
  // A CPU's cores need not have the same number of threads.
  size_t threads = 0;
  for (const uint32_t unit : units) threads += topology[unit].cpus.size();
  info.compute_units =
      threads > 0 ? threads : Proportion(info.compute_units, units.size(), parent.unit_ids.size());
  // The NUMA domains of any other device are its own tiles, and not the host's nodes.
  if (!info.numa_node && info.type == hal::DeviceType::kCpu) {
    info.numa_node = SharedNode(topology, units);
  }
  part.unit_ids = std::move(units);
  return part;
}

void DeriveSubDevices(DeviceTree& device, Topology topology, size_t levels) {
  if (levels == 0) return;
  for (hal::UnitSet& units : AffinityGroups(topology, device.unit_ids, ByAffinity{})) {
    DeviceTree part = PartOf(device, device.sub_devices.size(), std::move(units), topology);
    DeriveSubDevices(part, topology, levels - 1);
    device.sub_devices.push_back(std::move(part));
  }
}

uint64_t Proportion(uint64_t amount, uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<uint64_t>(absl::uint128(amount) * part / whole);
}

}  // namespace devbroker::server
