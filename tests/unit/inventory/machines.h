// Simulated machines, and what an allow-list shows of them.

#ifndef DEVBROKER_TESTS_UNIT_INVENTORY_MACHINES_H_
#define DEVBROKER_TESTS_UNIT_INVENTORY_MACHINES_H_

#include <gtest/gtest.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/inventory/inventory.h"

namespace devbroker::server {

// An inventory with no reserve. The test fails if either text is refused.
inline Inventory Simulate(const std::string& yaml, const std::optional<std::string>& allow = {}) {
  const absl::StatusOr<Simulation> parsed = ParseSimulation(yaml, "machine.yaml");
  EXPECT_TRUE(parsed.ok()) << parsed.status();
  const Simulation simulation = parsed.value_or(Simulation());
  if (!allow) return {simulation, 0};
  const absl::StatusOr<AllowList> list = ParseAllowList(*allow, BackendWords(simulation));
  EXPECT_TRUE(list.ok()) << list.status();
  return {simulation, 0, list.value_or(AllowList())};
}

inline std::vector<std::string> IdsOf(std::span<const Device> devices) {
  std::vector<std::string> ids;
  ids.reserve(devices.size());
  for (const Device& device : devices) ids.push_back(device.id);
  return ids;
}

}  // namespace devbroker::server

#endif  // DEVBROKER_TESTS_UNIT_INVENTORY_MACHINES_H_
