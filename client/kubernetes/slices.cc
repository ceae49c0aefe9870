#include "client/kubernetes/slices.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "base/error.h"
#include "base/text.h"

namespace devbroker::kube {
namespace {

// Their numbers then fit in one label.
constexpr uint32_t kMaxSlices = 64;
// A name has at most 63 bytes.
constexpr size_t kMaxStemBytes = 63 - std::string_view("-64of64").size();
// The label "kubernetes.slices.gpu0" with the value "1of4,2of4" names two slices.
constexpr absl::string_view kSlicesLabel = "kubernetes.slices.";

// The end of an id is what tells it from the others.
std::string StemOf(const v1::Device& device) {
  const std::string& id = device.id();
  std::string stem = id.substr(id.size() - std::min(id.size(), kMaxStemBytes));
  for (char& c : stem) c = absl::ascii_isalnum(c) ? absl::ascii_tolower(c) : '-';
  if (absl::StartsWith(stem, "-")) stem[0] = 'x';
  return stem;
}

// Two drivers can number one card's units differently, so their views overlap everywhere.
bool Overlap(const v1::Device& a, absl::Span<const uint32_t> units_a, const v1::Device& b,
             absl::Span<const uint32_t> units_b) {
  if (a.hardware_id() != b.hardware_id()) return false;
  return a.backend() != b.backend() ||
         std::ranges::find_first_of(units_a, units_b) != units_a.end();
}

// The units that one lease has of one device.
struct Holding {
  const v1::Device* device;
  absl::Span<const uint32_t> units;
  Names slices;
};

void AddHoldings(const v1::ListDevicesResponse& inventory, const v1::Lease& lease,
                 const Names& slices, std::vector<Holding>& holdings) {
  for (const v1::Partition& partition : lease.partitions()) {
    const auto device = std::ranges::find(inventory.devices(), partition.device(), &v1::Device::id);
    if (device != inventory.devices().end())
      holdings.push_back({&*device, partition.units(), slices});
  }
}

bool IsOffered(const Slice& slice, std::span<const Holding> holdings) {
  const v1::DeviceState state = slice.device->state();
  // A driver's restart takes a moment, and its device can be leased meanwhile.
  if (state != v1::DEVICE_STATE_READY && state != v1::DEVICE_STATE_RECOVERING) return false;
  // MPS comes on only while a GPU has no lease, which pods would never let happen.
  const v1::MpsState mps = slice.device->mps();
  if (mps == v1::MPS_STATE_TURNING_ON || mps == v1::MPS_STATE_FAILED) return false;
  return std::ranges::none_of(holdings, [&](const Holding& held) {
    return !held.slices.contains(slice.name) &&
           Overlap(*slice.device, slice.units, *held.device, held.units);
  });
}

}  // namespace

absl::Status SliceCounts::Add(const std::string& text) {
  const size_t sign = text.rfind('=');
  uint32_t count = 0;
  if (!absl::SimpleAtoi(text.substr(sign + 1), &count) || count < 1 || count > kMaxSlices) {
    return Error(reason::kBadRequest, Quote(text), " is not N, TYPE=N or ID=N with an N from 1 to ",
                 kMaxSlices);
  }
  const std::string key = sign == std::string::npos ? "" : text.substr(0, sign);
  by_key_[absl::AsciiStrToLower(absl::StripAsciiWhitespace(key))] = count;
  return absl::OkStatus();
}

uint32_t SliceCounts::Of(const v1::Device& device) const {
  auto found = by_key_.find(absl::AsciiStrToLower(device.id()));
  if (found == by_key_.end()) found = by_key_.find(TypeOf(device));
  if (found == by_key_.end()) found = by_key_.find("");
  return std::min(found->second, device.units());
}

std::string TypeOf(const v1::Device& device) {
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::DeviceType_Name(device.type()), "DEVICE_TYPE_"));
}

std::vector<Slice> CutSlices(const v1::ListDevicesResponse& inventory, const SliceCounts& counts,
                             std::span<const v1::Lease> own, std::span<const v1::Lease> others) {
  std::vector<Holding> holdings;
  for (const v1::Lease& lease : own) AddHoldings(inventory, lease, SlicesOf(lease), holdings);
  for (const v1::Lease& lease : others) AddHoldings(inventory, lease, {}, holdings);

  std::vector<Slice> slices;
  std::map<std::string, const v1::Device*> by_stem;
  for (const v1::Device& device : inventory.devices()) {
    const auto has_its_units = [&](const auto& earlier) {
      return Overlap(device, device.unit_ids(), *earlier.second, earlier.second->unit_ids());
    };
    const std::string stem = StemOf(device);
    if (!device.for_kubernetes() || std::ranges::any_of(by_stem, has_its_units) ||
        !by_stem.try_emplace(stem, &device).second) {
      continue;
    }
    const auto shared = std::make_shared<const v1::Device>(device);
    const uint32_t count = counts.Of(device);
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t size = device.units() / count;
      const auto first = device.unit_ids().begin() + i * size;
      Slice slice{
          absl::StrCat(stem, "-", i + 1, "of", count), shared, count, {first, first + size}};
      slice.offered = IsOffered(slice, holdings);
      slices.push_back(std::move(slice));
    }
  }
  return slices;
}

absl::StatusOr<SliceRequest> RequestFor(const Names& names, std::span<const Slice> slices) {
  SliceRequest request;
  Names unknown = names;
  for (const Slice& slice : slices) {
    if (unknown.erase(slice.name) == 0) continue;
    const v1::Device& device = *slice.device;
    if (request.parts.empty() || request.parts.back().device != device.id()) {
      request.parts.push_back({.device = device.id(), .for_kubernetes = true});
    }
    std::vector<uint32_t>& units = request.parts.back().exact_units;
    units.insert(units.end(), slice.units.begin(), slice.units.end());
    // All of a device's slices are the whole of it, with the units that were left over.
    if (units.size() == slice.units.size() * slice.count) units.clear();

    const size_t dash = slice.name.rfind('-');
    std::string& label = request.labels[absl::StrCat(kSlicesLabel, slice.name.substr(0, dash))];
    absl::StrAppend(&label, label.empty() ? "" : ",", slice.name.substr(dash + 1));
    if (device.type() != v1::DEVICE_TYPE_CPU) request.use = v1::LEASE_USE_PROGRAM;
  }
  if (names.empty()) return Error(reason::kBadRequest, "no slice is named");
  if (unknown.empty()) return request;
  return Error(reason::kDeviceNotFound, "this node has no slice ", Quote(*unknown.begin()),
               "; its device has gone, or the number of slices has changed");
}

Names SlicesOf(const v1::Lease& lease) {
  Names names;
  for (const auto& [key, value] : lease.labels()) {
    absl::string_view stem = key;
    if (!absl::ConsumePrefix(&stem, kSlicesLabel)) continue;
    for (const absl::string_view place : absl::StrSplit(value, ',')) {
      names.insert(absl::StrCat(stem, "-", place));
    }
  }
  return names;
}

Names Pack(const Names& available, Names required, size_t count, std::span<const Slice> slices) {
  struct Group {
    const v1::Device* device;
    std::vector<std::string> free;
    bool begun = false;
  };
  std::vector<Group> groups;
  for (const Slice& slice : slices) {
    if (groups.empty() || groups.back().device != slice.device.get())
      groups.push_back({slice.device.get()});
    if (required.contains(slice.name)) {
      groups.back().begun = true;
    } else if (available.contains(slice.name)) {
      groups.back().free.push_back(slice.name);
    }
  }
  Names chosen = std::move(required);
  while (chosen.size() < count && !groups.empty()) {
    const size_t needed = count - chosen.size();
    const auto best = std::ranges::min_element(groups, {}, [&](const Group& group) {
      const size_t size = group.free.size();
      return std::tuple(!group.begun, size < needed, size < needed ? needed - size : size - needed);
    });
    chosen.insert(best->free.begin(), best->free.begin() + std::min(needed, best->free.size()));
    groups.erase(best);
  }
  return chosen;
}

}  // namespace devbroker::kube
