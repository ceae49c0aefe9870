// A machine that is only described, in a file. docs/simulation.md gives the format.

#ifndef DEVBROKER_SERVER_INVENTORY_SIMULATION_H_
#define DEVBROKER_SERVER_INVENTORY_SIMULATION_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/inventory/device_tree.h"

namespace devbroker::server {

struct Simulation {
  std::vector<DeviceTree> devices;  // In the order written, with every default filled in.
};

// Reads YAML or JSON. Errors are BAD_REQUEST, and start with `name` and the line.
absl::StatusOr<Simulation> ParseSimulation(const std::string& yaml, const std::string& name);

absl::StatusOr<Simulation> ReadSimulationFile(const std::filesystem::path& file);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_SIMULATION_H_
