#include "server/inventory/split.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

using hal::AffinityDomain;
using Children = std::vector<hal::UnitSet>;

Children GroupsSharing(Topology topology, const hal::UnitSet& units, AffinityDomain domain) {
  Children groups;
  std::map<uint32_t, size_t> places;
  for (const uint32_t unit : units) {
    const auto number = topology[unit].domains.find(domain);
    if (number == topology[unit].domains.end()) continue;
    const auto [place, is_new] = places.try_emplace(number->second, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(unit);
  }
  return groups;
}

Children Cut(const hal::UnitSet& units, const std::vector<uint32_t>& counts) {
  Children children;
  auto next = units.begin();
  for (const uint32_t count : counts) {
    children.emplace_back(next, next + count);
    next += count;
  }
  return children;
}

absl::StatusOr<Children> SplitEqually(const hal::UnitSet& units, uint32_t each) {
  if (each > units.size()) {
    return Error(reason::kBadSplit, "a child can't have ", each, " units, since its parent has ",
                 units.size());
  }
  if (each == 0) return Error(reason::kBadSplit, "a child needs at least 1 unit");
  return Cut(units, std::vector<uint32_t>(units.size() / each, each));
}

absl::StatusOr<Children> SplitByCounts(const hal::UnitSet& units,
                                       const std::vector<uint32_t>& counts) {
  const size_t zeros = std::ranges::count(counts, 0U);
  if (counts.size() - zeros > units.size()) {
    return Error(reason::kBadSplit, "the counts make ", counts.size() - zeros,
                 " children, and their parent can have at most ", units.size());
  }
  if (const auto sum = std::accumulate(counts.begin(), counts.end(), uint64_t{0});
      sum > units.size()) {
    return Error(reason::kBadSplit, "the counts add up to ", sum, " units, and the parent has ",
                 units.size());
  }
  if (zeros > 0) return Error(reason::kBadSplit, "a count is 0; a child needs at least 1 unit");
  if (counts.empty()) return Error(reason::kBadSplit, "the list of counts is empty");
  return Cut(units, counts);
}

absl::StatusOr<Children> SplitByAffinity(Topology topology, const hal::UnitSet& units,
                                         ByAffinity rule) {
  if (Children groups = AffinityGroups(topology, units, rule); !groups.empty()) return groups;
  const std::vector<ByAffinity> known = SplittingOf(topology, units).domains;
  const auto name = [](std::string* out, ByAffinity one) { absl::StrAppend(out, NameOf(one)); };
  return Error(reason::kFeatureNotSupported, "these ", Plural(units.size(), "unit"),
               " can't be split by the affinity domain ", NameOf(rule), "; they have ",
               known.empty() ? "none" : absl::StrJoin(known, ", ", name));
}

}  // namespace

absl::string_view NameOf(ByAffinity rule) {
  if (!rule.domain) return "next_partitionable";
  switch (*rule.domain) {
    case AffinityDomain::kNuma:
      return "numa";
    case AffinityDomain::kL4Cache:
      return "L4_cache";
    case AffinityDomain::kL3Cache:
      return "L3_cache";
    case AffinityDomain::kL2Cache:
      return "L2_cache";
    case AffinityDomain::kL1Cache:
      return "L1_cache";
  }
  return "unknown";
}

std::string Describe(const SplitRule& rule) {
  if (const auto* equally = std::get_if<Equally>(&rule)) {
    return absl::StrCat("equally(", equally->units, ")");
  }
  if (const auto* by_counts = std::get_if<ByCounts>(&rule)) {
    return absl::StrCat("by_counts(", absl::StrJoin(by_counts->counts, ", "), ")");
  }
  return absl::StrCat("by_affinity_domain(", NameOf(std::get<ByAffinity>(rule)), ")");
}

Children AffinityGroups(Topology topology, const hal::UnitSet& units, ByAffinity rule) {
  if (rule.domain) return GroupsSharing(topology, units, *rule.domain);
  for (const auto& [domain] : kAffinityRules) {
    if (!domain) break;
    if (Children groups = GroupsSharing(topology, units, *domain); groups.size() > 1) return groups;
  }
  return {};
}

Splitting SplittingOf(Topology topology, const hal::UnitSet& units) {
  if (units.size() < 2) return {};
  Splitting splitting{.max_children = static_cast<uint32_t>(units.size())};
  for (const ByAffinity rule : kAffinityRules) {
    if (!AffinityGroups(topology, units, rule).empty()) splitting.domains.push_back(rule);
  }
  return splitting;
}

absl::StatusOr<Children> Split(Topology topology, const hal::UnitSet& units,
                               const SplitRule& rule) {
  if (units.size() < 2) return Error(reason::kFeatureNotSupported, "a single unit can't be split");
  if (const auto* equally = std::get_if<Equally>(&rule)) return SplitEqually(units, equally->units);
  if (const auto* by_counts = std::get_if<ByCounts>(&rule)) {
    return SplitByCounts(units, by_counts->counts);
  }
  return SplitByAffinity(topology, units, std::get<ByAffinity>(rule));
}

}  // namespace devbroker::server
