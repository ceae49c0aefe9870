#include "server/selection/part.h"

#include <algorithm>
#include <iterator>
#include <numeric>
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
  if (std::holds_alternative<Unleased>(part.size)) return "unleased units";
  return std::holds_alternative<NoUnits>(part.size) ? "to synchronize" : "whole device";
}

uint32_t UnitsOf(const Part& part, const Device& device) {
  if (const auto* units = std::get_if<UnitCount>(&part.size)) return units->count;
  if (const auto* share = std::get_if<Share>(&part.size)) {
    return uint64_t{device.units()} * share->numerator / share->denominator;
  }
  if (const auto* exact = std::get_if<hal::UnitSet>(&part.size)) return exact->size();
  if (std::holds_alternative<Unleased>(part.size)) return 1;
  return std::holds_alternative<NoUnits>(part.size) ? 0 : device.units();
}

// `state` says what `have` is: "free", or "leasable" for all of a device.
std::optional<std::string> Shortfall(const Part& part, const Device& device, const Resources& have,
                                     absl::string_view state) {
  const Demand demand = DemandOf(part, device);
  std::vector<std::string> lacks;
  if (const auto* exact = std::get_if<hal::UnitSet>(&part.size)) {
    hal::UnitSet missing;
    std::ranges::set_difference(*exact, have.units, std::back_inserter(missing));
    if (!missing.empty()) {
      lacks.push_back(absl::StrCat("needs ", DescribeSize(part), ", of which ",
                                   absl::StrJoin(missing, ","), " not ", state));
    }
  } else if (demand.units > have.units.size()) {
    lacks.push_back(absl::StrCat("needs ", Plural(demand.units, "unit"), ", has ",
                                 have.units.size(), " ", state));
  }
  // The memory that goes with too many units is no further cause.
  if (demand.memory > have.memory && (part.memory || lacks.empty())) {
    const bool alike = FormatBytes(demand.memory) == FormatBytes(have.memory);
    const auto format = [&](uint64_t bytes) {
      return alike ? Plural(bytes, "byte") : FormatBytes(bytes);
    };
    lacks.push_back(absl::StrCat("needs ", format(demand.memory), " of memory, has ",
                                 format(have.memory), " ", state));
  }
  if (lacks.empty()) return std::nullopt;
  return absl::StrJoin(lacks, "; ");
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

}  // namespace

std::string Describe(const Part& part) {
  return absl::StrCat(Describe(part.selector), ", ", DescribeSize(part),
                      part.memory ? absl::StrCat(", ", FormatBytes(*part.memory)) : "",
                      part.fallback ? ", with fallback" : "");
}

Resources AllOf(const Device& device) {
  Resources all{hal::UnitSet(device.units()), device.leasable_memory};
  std::iota(all.units.begin(), all.units.end(), 0);
  return all;
}

Demand DemandOf(const Part& part, const Device& device) {
  const uint32_t units = UnitsOf(part, device);
  const absl::uint128 share =
      absl::uint128(device.leasable_memory) * std::min(units, device.units()) / device.units();
  return {units, part.memory.value_or(static_cast<uint64_t>(share))};
}

std::optional<std::string> WhyNever(const Part& part, const Device& device) {
  if (std::holds_alternative<Share>(part.size) && UnitsOf(part, device) == 0) {
    return absl::StrCat(DescribeSize(part), " of its ", Plural(device.units(), "unit"),
                        " rounds down to none");
  }
  return Shortfall(part, device, AllOf(device), "leasable");
}

std::optional<std::string> WhyNotNow(const Part& part, const Device& device,
                                     const Resources& free) {
  return Shortfall(part, device, free, "free");
}

Resources Carve(const Part& part, const Device& device, const Resources& free) {
  if (std::holds_alternative<Unleased>(part.size)) return free;
  const Demand demand = DemandOf(part, device);
  const auto* exact = std::get_if<hal::UnitSet>(&part.size);
  return {exact != nullptr ? *exact : PickUnits(free.units, demand.units), demand.memory};
}

}  // namespace devbroker::server
