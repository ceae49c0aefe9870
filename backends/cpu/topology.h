// The machine's cores, caches and memory, from hwloc.

#ifndef DEVBROKER_BACKENDS_CPU_TOPOLOGY_H_
#define DEVBROKER_BACKENDS_CPU_TOPOLOGY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/cpu/affinity.h"
#include "backends/hal/device_info.h"

namespace devbroker::cpu {

struct Topology {
  std::string model;   // Empty if unknown.
  std::string vendor;  // Empty if unknown.
  uint64_t memory_bytes = 0;
  // At least one, in the machine's order. Each has only its usable hardware threads.
  std::vector<hal::UnitInfo> cores;
  std::optional<uint32_t> numa_node;  // If all the cores are on one.
};

// The part of this machine that the process's cpuset and affinity allow.
absl::StatusOr<Topology> ReadTopology();

// The part with `usable` CPUs of an imaginary machine, such as "package:2 core:4 pu:2".
absl::StatusOr<Topology> SyntheticTopology(const std::string& description, const CpuList& usable);

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_TOPOLOGY_H_
