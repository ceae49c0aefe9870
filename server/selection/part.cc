#include "server/selection/part.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

std::string DescribeSize(const Part& part) {
  if (const auto* units = std::get_if<UnitCount>(&part.size)) return Plural(units->count, "unit");
  if (const auto* share = std::get_if<Share>(&part.size)) {
    return absl::StrCat("share ", share->numerator, "/", share->denominator);
  }
  if (const auto* exact = std::get_if<hal::UnitSet>(&part.size)) {
    return absl::StrCat("units ", absl::StrJoin(*exact, ","));
  }
  if (const auto* affinity = std::get_if<ByAffinity>(&part.size)) {
    return absl::StrCat("one ", NameOf(*affinity), " domain");
  }
  if (const auto* none = std::get_if<NoUnits>(&part.size)) {
    return none->aim == NoUnits::Aim::kSynchronize ? "to synchronize" : "within a context";
  }
  return std::holds_alternative<Unleased>(part.size) ? "unleased units" : "whole device";
}

// For a size that does not say which units.
uint32_t CountOf(const Part& part, const Device& device) {
  if (const auto* units = std::get_if<UnitCount>(&part.size)) return units->count;
  if (const auto* share = std::get_if<Share>(&part.size)) {
    return uint64_t{device.units()} * share->numerator / share->denominator;
  }
  return std::holds_alternative<Unleased>(part.size) ? 1 : device.units();
}

// With no budget, it is the units' share of the memory. An ancestor's share bounds that, rounded
// down, so parts of a device and of its sub-devices fit together whenever their units do.
uint64_t MemoryFor(const Part& part, const Device& device, uint32_t units) {
  if (part.memory) return *part.memory;
  absl::uint128 least = device.leasable_memory;
  for (const Device* level = &device; level != nullptr; level = level->parent) {
    least = std::min(least, absl::uint128(level->leasable_memory) * units / level->units());
  }
  return static_cast<uint64_t>(least);
}

const char* StateOf(bool lasting) { return lasting ? " leasable" : " free"; }

// Formatting a size costs more than all else that is done for a device, and in a list of devices
// the same size comes again and again.
class BytesFormatter {
 public:
  const std::string& Format(uint64_t bytes) {
    if (std::exchange(last_, bytes) != bytes) text_ = FormatBytes(bytes);
    return text_;
  }

 private:
  std::optional<uint64_t> last_;
  std::string text_;
};

std::string MemoryLack(uint64_t needed, uint64_t have, bool lasting) {
  thread_local BytesFormatter needs;
  thread_local BytesFormatter haves;
  std::string needed_text = needs.Format(needed);
  std::string have_text = haves.Format(have);
  if (needed_text == have_text) {
    needed_text = Plural(needed, "byte");
    have_text = Plural(have, "byte");
  }
  return absl::StrCat("needs ", needed_text, " of memory, has ", have_text, StateOf(lasting));
}

// Adds any lack of memory to `lack`, which is empty or a lack of units.
std::optional<Obstacle> WithMemory(const Part& part, uint64_t needed, uint64_t have,
                                   Obstacle lack) {
  // The memory that goes with too many units is no further cause.
  if (needed > have && (part.memory || lack.reason.empty())) {
    std::string memory = MemoryLack(needed, have, lack.lasting);
    lack.reason = lack.reason.empty() ? std::move(memory) : absl::StrCat(lack.reason, "; ", memory);
  }
  if (lack.reason.empty()) return std::nullopt;
  return lack;
}

std::optional<Obstacle> ShortOfCount(const Part& part, const Device& device,
                                     const Resources& free) {
  const uint32_t units = CountOf(part, device);
  if (units == 0) {
    return Obstacle{absl::StrCat(DescribeSize(part), " of its ", Plural(device.units(), "unit"),
                                 " rounds down to none"),
                    /*lasting=*/true};
  }
  const uint64_t memory = MemoryFor(part, device, units);
  Obstacle lack{.lasting = units > device.units() || memory > device.leasable_memory};
  if (const size_t have = lack.lasting ? device.units() : free.units.size(); units > have) {
    lack.reason = absl::StrCat("needs ", units, units == 1 ? " unit, has " : " units, has ", have,
                               StateOf(lack.lasting));
  }
  const uint64_t have = lack.lasting ? device.leasable_memory : free.memory;
  return WithMemory(part, memory, have, std::move(lack));
}

// A reason is repeated for each candidate, so a long list is cut.
std::string Listed(const hal::UnitSet& units) {
  constexpr size_t kShown = 16;
  if (units.size() <= kShown) return absl::StrJoin(units, ",");
  return absl::StrCat(absl::StrJoin(units.begin(), units.begin() + kShown, ","), " and ",
                      units.size() - kShown, " more");
}

std::optional<Obstacle> ShortOfExact(const Part& part, const hal::UnitSet& exact,
                                     const Device& device, const Resources& free) {
  const uint64_t memory = MemoryFor(part, device, exact.size());
  Obstacle lack{.lasting = !std::ranges::includes(device.unit_ids, exact) ||
                           memory > device.leasable_memory};
  hal::UnitSet missing;
  std::ranges::set_difference(exact, lack.lasting ? device.unit_ids : free.units,
                              std::back_inserter(missing));
  if (!missing.empty()) {
    lack.reason = absl::StrCat("needs units ", Listed(exact), ", of which ", Listed(missing),
                               " not", StateOf(lack.lasting));
  }
  const uint64_t have = lack.lasting ? device.leasable_memory : free.memory;
  return WithMemory(part, memory, have, std::move(lack));
}

std::span<const hal::UnitSet> DomainsOf(const Device& device, ByAffinity rule) {
  const auto found = device.affinity_groups.find(rule.domain);
  if (found == device.affinity_groups.end()) return {};
  return found->second;
}

// The first of `domains` whose units and memory are all free; null if there is none.
const hal::UnitSet* FreeDomain(const Part& part, std::span<const hal::UnitSet> domains,
                               const Device& device, const Resources& free) {
  const auto found = std::ranges::find_if(domains, [&](const hal::UnitSet& units) {
    return std::ranges::includes(free.units, units) &&
           MemoryFor(part, device, units.size()) <= free.memory;
  });
  return found == domains.end() ? nullptr : &*found;
}

std::optional<Obstacle> ShortOfDomain(const Part& part, ByAffinity rule, const Device& device,
                                      const Resources& free) {
  const std::span<const hal::UnitSet> domains = DomainsOf(device, rule);
  if (domains.empty()) {
    return Obstacle{rule.domain ? absl::StrCat("it has no ", NameOf(rule), " domain")
                                : "no affinity domain divides it",
                    /*lasting=*/true};
  }
  if (FreeDomain(part, domains, device, free) != nullptr) return std::nullopt;
  if (part.memory > device.leasable_memory) {
    return Obstacle{MemoryLack(*part.memory, device.leasable_memory, true), /*lasting=*/true};
  }
  const auto taken = [&](const hal::UnitSet& units) {
    return std::ranges::count_if(
        units, [&](uint32_t unit) { return !std::ranges::binary_search(free.units, unit); });
  };
  const hal::UnitSet& nearest = *std::ranges::min_element(domains, {}, taken);
  Obstacle lack;
  if (const size_t missing = taken(nearest); missing > 0) {
    lack.reason =
        absl::StrCat("needs all of one ", NameOf(rule), " domain, and the freest has ",
                     nearest.size() - missing, " of ", Plural(nearest.size(), "unit"), " free");
  }
  return WithMemory(part, MemoryFor(part, device, nearest.size()), free.memory, std::move(lack));
}

hal::UnitSet PickUnits(const hal::UnitSet& free, uint32_t count) {
  auto best = free.begin();
  size_t best_length = SIZE_MAX;
  for (auto start = free.begin(); start != free.end();) {
    auto end = std::adjacent_find(start, free.end(), [](auto a, auto b) { return a + 1 != b; });
    if (end != free.end()) ++end;
    if (const size_t length = end - start; length >= count && length < best_length) {
      best = start;
      best_length = length;
    }
    start = end;
  }
  return {best, best + count};
}

hal::UnitSet UnitsFor(const Part& part, const Device& device, const Resources& free) {
  if (const auto* exact = std::get_if<hal::UnitSet>(&part.size)) return *exact;
  if (const auto* affinity = std::get_if<ByAffinity>(&part.size)) {
    return *FreeDomain(part, DomainsOf(device, *affinity), device, free);
  }
  return PickUnits(free.units, CountOf(part, device));
}

}  // namespace

std::string Describe(const Part& part) {
  std::string text = absl::StrCat(Describe(part.selector), ", ", DescribeSize(part));
  const auto add = [&](const auto&... pieces) { absl::StrAppend(&text, ", ", pieces...); };
  if (part.memory) add(FormatBytes(*part.memory));
  if (part.use == LeaseUse::kProgram) add("for a program");
  if (!part.aspects.required.empty()) add("requiring ", absl::StrJoin(part.aspects.required, "+"));
  if (!part.aspects.denied.empty()) add("denying ", absl::StrJoin(part.aspects.denied, "+"));
  for (const DeviceCondition& condition : part.custom.conditions) add("with ", Describe(condition));
  for (const DeviceWeight& weight : part.custom.weights) {
    add(weight.points < 0 ? "" : "+", weight.points, " for ", Describe(weight));
  }
  if (const auto [compute, memory] = part.minimum_isolation;
      std::max(compute, memory) > hal::Enforcement::kAdvisory) {
    add("at least ", hal::NameOf(compute), " compute and ", hal::NameOf(memory), " memory");
  }
  if (part.near_part) add("near part ", *part.near_part + 1);
  if (part.distinct_device) add("on a distinct device");
  if (part.for_kubernetes) add("for Kubernetes");
  if (part.allow_closed) add("even if closed");
  if (part.placement == PlacementPolicy::kSpread) add("spread");
  if (part.fallback) add("with fallback");
  return text;
}

bool IsWhole(const Device& device, const Resources& resources) {
  return resources.units.size() == device.root().units();
}

bool TakesWhole(const Part& part, const Device& device) {
  const size_t all = device.root().units();
  if (const auto* exact = std::get_if<hal::UnitSet>(&part.size)) return exact->size() == all;
  if (const auto* affinity = std::get_if<ByAffinity>(&part.size)) {
    const std::span<const hal::UnitSet> domains = DomainsOf(device, *affinity);
    return !domains.empty() && domains.front().size() == all;
  }
  return CountOf(part, device) == all;
}

std::optional<Obstacle> FindShortfall(const Part& part, const Device& device,
                                      const Resources& free) {
  if (std::holds_alternative<NoUnits>(part.size)) return std::nullopt;
  if (const auto* exact = std::get_if<hal::UnitSet>(&part.size)) {
    return ShortOfExact(part, *exact, device, free);
  }
  if (const auto* affinity = std::get_if<ByAffinity>(&part.size)) {
    return ShortOfDomain(part, *affinity, device, free);
  }
  return ShortOfCount(part, device, free);
}

std::optional<Resources> NearEnough(const Part& part, const Device& device, const Resources& free) {
  if (!part.near_node) return std::nullopt;
  Resources near = free;
  std::erase_if(near.units, [&](uint32_t unit) {
    if (device.info.numa_node) return device.info.numa_node != part.near_node;
    const auto& domains = device.root().info.units[unit].domains;
    const auto node = domains.find(hal::AffinityDomain::kNuma);
    return node == domains.end() || node->second != *part.near_node;
  });
  if (near.units.empty() || FindShortfall(part, device, near)) return std::nullopt;
  return near;
}

Resources Carve(const Part& part, const Device& device, const Resources& free) {
  if (std::holds_alternative<Unleased>(part.size)) return free;
  if (std::holds_alternative<NoUnits>(part.size)) return {};
  hal::UnitSet units = UnitsFor(part, device, NearEnough(part, device, free).value_or(free));
  const uint64_t memory = MemoryFor(part, device, units.size());
  return {std::move(units), memory};
}

}  // namespace devbroker::server
