#include "server/selection/custom.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/quantity.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

using Test = DeviceCondition::Test;

constexpr int kGiBShift = 30;

bool ContainsInAnyCase(const std::string& text, const std::string& piece) {
  const auto lower = [](char c) { return absl::ascii_tolower(c); };
  return piece.empty() || !std::ranges::search(text, piece, {}, lower, lower).empty();
}

bool Passes(const DeviceCondition& condition, const Device& device, Amount free) {
  switch (condition.test) {
    case Test::kNameContains:
      return ContainsInAnyCase(device.info.name, condition.text);
    case Test::kVendorContains:
      return ContainsInAnyCase(device.info.vendor, condition.text);
    case Test::kMinMemory:
      return device.info.memory_bytes >= condition.number;
    case Test::kMinFreeMemory:
      return free.memory >= condition.number;
    case Test::kMinFreeUnits:
      return free.units >= condition.number;
    case Test::kNumaNode:
      return device.info.numa_node == condition.number;
  }
  return false;
}

// A description is repeated for each candidate, so a long text is cut.
std::string Brief(absl::string_view text) {
  constexpr size_t kShownBytes = 48;
  if (text.size() <= kShownBytes) return Quote(text);
  return Quote(absl::StrCat(text.substr(0, kShownBytes), "..."));
}

// Gives `bytes` by its distance from `needed` if the two would read alike.
std::string BytesBeside(uint64_t bytes, uint64_t needed) {
  const uint64_t distance = std::max(bytes, needed) - std::min(bytes, needed);
  std::string rounded = FormatBytes(bytes);
  if (distance == 0 || distance > needed / 8 || rounded != FormatBytes(needed)) return rounded;
  return absl::StrCat(FormatBytes(distance), bytes < needed ? " less" : " more");
}

}  // namespace

std::string Describe(const DeviceCondition& condition) {
  const char* contains = condition.negate ? " without " : " with ";
  const char* bound = condition.negate ? "under " : "at least ";
  switch (condition.test) {
    case Test::kNameContains:
      return absl::StrCat("a name", contains, Brief(condition.text));
    case Test::kVendorContains:
      return absl::StrCat("a vendor", contains, Brief(condition.text));
    case Test::kMinMemory:
      return absl::StrCat(bound, FormatBytes(condition.number), " of memory");
    case Test::kMinFreeMemory:
      return absl::StrCat(bound, FormatBytes(condition.number), " of free memory");
    case Test::kMinFreeUnits:
      return absl::StrCat(bound, Plural(condition.number, "free unit"));
    case Test::kNumaNode:
      return absl::StrCat(condition.negate ? "a NUMA node other than " : "NUMA node ",
                          condition.number);
  }
  return "";
}

std::string DescribeActual(const DeviceCondition& condition, const Device& device, Amount free) {
  switch (condition.test) {
    case Test::kNameContains:
      return Quote(device.info.name);
    case Test::kVendorContains:
      return Quote(device.info.vendor);
    case Test::kMinMemory:
      return BytesBeside(device.info.memory_bytes, condition.number);
    case Test::kMinFreeMemory:
      return BytesBeside(free.memory, condition.number);
    case Test::kMinFreeUnits:
      return absl::StrCat(free.units);
    case Test::kNumaNode:
      if (!device.info.numa_node) return "no single node";
      return absl::StrCat("node ", *device.info.numa_node);
  }
  return "";
}

std::string Describe(const DeviceWeight& weight) {
  std::string name;
  switch (weight.per) {
    case DeviceMeasure::kDevice:
      return weight.condition ? Describe(*weight.condition) : "any device";
    case DeviceMeasure::kFreeUnit:
      name = "free units";
      break;
    case DeviceMeasure::kMemoryGiB:
      name = "GiB of memory";
      break;
    case DeviceMeasure::kFreeMemoryGiB:
      name = "GiB of free memory";
      break;
  }
  return weight.condition ? absl::StrCat(name, " given ", Describe(*weight.condition)) : name;
}

bool Meets(const DeviceCondition& condition, const Device& device, Amount free) {
  return Passes(condition, device, free) != condition.negate;
}

bool CouldMeet(const DeviceCondition& condition, const Device& device) {
  return Meets(condition, device, {device.units(), device.leasable_memory}) ||
         Meets(condition, device, {});
}

std::optional<int64_t> PointsOf(const DeviceWeight& weight, const Device& device, Amount free) {
  if (weight.condition && !Meets(*weight.condition, device, free)) return std::nullopt;
  const int64_t points = weight.points;
  switch (weight.per) {
    case DeviceMeasure::kDevice:
      break;
    case DeviceMeasure::kFreeUnit:
      return points * free.units;
    case DeviceMeasure::kMemoryGiB:
      return points * static_cast<int64_t>(device.info.memory_bytes >> kGiBShift);
    case DeviceMeasure::kFreeMemoryGiB:
      return points * static_cast<int64_t>(free.memory >> kGiBShift);
  }
  return points;
}

}  // namespace devbroker::server
