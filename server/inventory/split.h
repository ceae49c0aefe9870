// SYCL's ways to divide a device, as pure functions over its units.

#ifndef DEVBROKER_SERVER_INVENTORY_SPLIT_H_
#define DEVBROKER_SERVER_INVENTORY_SPLIT_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "backends/hal/device_info.h"

namespace devbroker::server {

// All the units of a root device, which a UnitSet indexes.
using Topology = std::span<const hal::UnitInfo>;

struct Equally {
  uint32_t units = 0;  // For each child.
};
struct ByCounts {
  std::vector<uint32_t> counts;
};
struct ByAffinity {
  // If empty, the first domain that divides the units: SYCL's `next_partitionable`.
  std::optional<hal::AffinityDomain> domain;
};
using SplitRule = std::variant<Equally, ByCounts, ByAffinity>;

// In the order that `next_partitionable`, which comes last, tries them.
inline constexpr std::array<ByAffinity, 6> kAffinityRules = {{{hal::AffinityDomain::kNuma},
                                                              {hal::AffinityDomain::kL4Cache},
                                                              {hal::AffinityDomain::kL3Cache},
                                                              {hal::AffinityDomain::kL2Cache},
                                                              {hal::AffinityDomain::kL1Cache},
                                                              {}}};

// SYCL's name: "numa", "L3_cache", "next_partitionable" and so on.
absl::string_view NameOf(ByAffinity rule);
// "equally(4)", "by_counts(1, 3)" or "by_affinity_domain(numa)".
std::string Describe(const SplitRule& rule);

// The groups of `units` that share a domain, in the order of their first units. A unit that has no
// such domain is in none. Empty if no unit has it, or if `next_partitionable` finds no division.
std::vector<hal::UnitSet> AffinityGroups(Topology topology, const hal::UnitSet& units,
                                         ByAffinity rule);

// What some units advertise. A single unit advertises nothing.
struct Splitting {
  uint32_t max_children = 0;  // If not 0, they can be split equally and by counts.
  std::vector<ByAffinity> domains;
};
Splitting SplittingOf(Topology topology, const hal::UnitSet& units);

// The children's units. FEATURE_NOT_SUPPORTED for what is not advertised, else BAD_SPLIT.
absl::StatusOr<std::vector<hal::UnitSet>> Split(Topology topology, const hal::UnitSet& units,
                                                const SplitRule& rule);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_SPLIT_H_
