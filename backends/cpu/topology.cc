#include "backends/cpu/topology.h"

#include <hwloc.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "backends/cpu/system_error.h"
#include "base/status_macros.h"

namespace devbroker::cpu {
namespace {

using hal::AffinityDomain;
using Machine = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

constexpr std::pair<hwloc_obj_type_t, AffinityDomain> kCaches[] = {
    {HWLOC_OBJ_L1CACHE, AffinityDomain::kL1Cache},
    {HWLOC_OBJ_L2CACHE, AffinityDomain::kL2Cache},
    {HWLOC_OBJ_L3CACHE, AffinityDomain::kL3Cache},
    {HWLOC_OBJ_L4CACHE, AffinityDomain::kL4Cache},
};

absl::Status Check(int result, absl::string_view action) {
  if (result == 0) return absl::OkStatus();
  const int code = errno;
  return SystemError(reason::kDriverError, absl::StrCat("hwloc can't ", action), code);
}

absl::StatusOr<Machine> NewMachine() {
  hwloc_topology_t machine = nullptr;
  RETURN_IF_ERROR(Check(hwloc_topology_init(&machine), "start"));
  return Machine(machine, hwloc_topology_destroy);
}

// A fact about the object or, failing that, its nearest ancestor that has it.
std::string FactAbout(hwloc_obj_t object, const char* name) {
  for (; object != nullptr; object = object->parent) {
    if (const char* value = hwloc_obj_get_info_by_name(object, name)) {
      return std::string(absl::StripAsciiWhitespace(value));
    }
  }
  return "";
}

std::map<AffinityDomain, uint32_t> DomainsOf(hwloc_topology_t machine, hwloc_obj_t thread) {
  std::map<AffinityDomain, uint32_t> domains;
  for (const auto& [type, domain] : kCaches) {
    if (hwloc_obj_t cache = hwloc_get_ancestor_obj_by_type(machine, type, thread)) {
      domains[domain] = cache->logical_index;
    }
  }
  // Memory hangs beside the tree. The nearest node is the first one under the lowest ancestor that
  // has any; later ones are special memory, such as HBM.
  hwloc_obj_t holder = thread;
  while (holder != nullptr && holder->memory_arity == 0) holder = holder->parent;
  while (holder != nullptr && holder->type != HWLOC_OBJ_NUMANODE)
    holder = holder->memory_first_child;
  if (holder != nullptr) domains[AffinityDomain::kNuma] = holder->os_index;
  return domains;
}

std::optional<uint32_t> CommonNode(const std::vector<hal::UnitInfo>& cores) {
  std::optional<uint32_t> common;
  for (const hal::UnitInfo& core : cores) {
    const auto node = core.domains.find(AffinityDomain::kNuma);
    if (node == core.domains.end() || common.value_or(node->second) != node->second) {
      return std::nullopt;
    }
    common = node->second;
  }
  return common;
}

absl::StatusOr<Topology> Describe(hwloc_topology_t machine,
                                  absl::FunctionRef<bool(uint32_t cpu)> is_usable) {
  Topology topology{.memory_bytes = hwloc_get_root_obj(machine)->total_memory};
  hwloc_obj_t last_core = nullptr;
  hwloc_obj_t thread = nullptr;
  while ((thread = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_PU, thread)) != nullptr) {
    if (!is_usable(thread->os_index)) continue;
    if (topology.cores.empty()) {
      topology.model = FactAbout(thread, "CPUModel");
      topology.vendor = FactAbout(thread, "CPUVendor");
    }
    // Where the system reports no cores, each hardware thread counts as one.
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(machine, HWLOC_OBJ_CORE, thread);
    if (core == nullptr || core != last_core) {
      topology.cores.push_back({.domains = DomainsOf(machine, thread)});
    }
    topology.cores.back().cpus.push_back(thread->os_index);
    last_core = core;
  }
  if (topology.cores.empty()) {
    return Error(reason::kDriverError, "hwloc finds no CPU that this process may use");
  }
  topology.numa_node = CommonNode(topology.cores);
  return topology;
}

}  // namespace

absl::StatusOr<Topology> ReadTopology() {
  ASSIGN_OR_RETURN(const Machine machine, NewMachine());
  // Otherwise hwloc visits every core to identify it, leased or not.
  RETURN_IF_ERROR(
      Check(hwloc_topology_set_flags(machine.get(), HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING),
            "take its settings"));
  RETURN_IF_ERROR(Check(hwloc_topology_load(machine.get()), "read the machine's topology"));
  const Bitmap usable(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  RETURN_IF_ERROR(Check(hwloc_get_cpubind(machine.get(), usable.get(), HWLOC_CPUBIND_PROCESS),
                        "read the process's CPU affinity"));
  return Describe(machine.get(),
                  [&](uint32_t cpu) { return hwloc_bitmap_isset(usable.get(), cpu) != 0; });
}

absl::StatusOr<Topology> SyntheticTopology(const std::string& description, const CpuList& usable) {
  ASSIGN_OR_RETURN(const Machine machine, NewMachine());
  RETURN_IF_ERROR(Check(hwloc_topology_set_synthetic(machine.get(), description.c_str()),
                        "understand the synthetic topology"));
  RETURN_IF_ERROR(Check(hwloc_topology_load(machine.get()), "build the synthetic topology"));
  return Describe(machine.get(), [&](uint32_t cpu) { return std::ranges::count(usable, cpu) > 0; });
}

}  // namespace devbroker::cpu
