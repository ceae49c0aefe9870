#include "tests/model/translation.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/error.h"

namespace devbroker::model {
namespace {

hal::DeviceType TypeOf(bool gpu) { return gpu ? hal::DeviceType::kGpu : hal::DeviceType::kCpu; }

std::optional<absl::Duration> DurationOf(Millis time) {
  return time == kNever ? std::nullopt : std::optional(absl::Milliseconds(time));
}

std::optional<uint64_t> LimitOf(uint64_t limit) {
  return limit == kUnlimited ? std::nullopt : std::optional(limit);
}

hal::DeviceInfo InfoOf(int root, Units units) {
  const Device& device = kDevices[root];
  hal::DeviceInfo info{.hardware_id = std::string(device.id.substr(device.id.find('-') + 1)),
                       .type = TypeOf(device.gpu),
                       .memory_bytes = device.memory,
                       .has_kernels = true,
                       .units = std::vector<hal::UnitInfo>(std::popcount(units))};
  for (int part = 0; part < kDeviceCount; ++part) {
    if (part == root || kDevices[part].root != root) continue;
    for (size_t unit = 0; unit < info.units.size(); ++unit) {
      if ((kDevices[part].units >> unit & 1) == 0) continue;
      info.units[unit].domains[hal::AffinityDomain::kNuma] = part;
    }
  }
  return info;
}

server::Part PartOf(const Wish& wish) {
  server::Part part{.selector = TypeOf(wish.gpu), .memory = wish.memory};
  part.distinct_device = wish.distinct;
  if (wish.device) part.selector = server::IdSelector{IdOf(*wish.device)};
  if (wish.count > 0) part.size = server::UnitCount{static_cast<uint32_t>(wish.count)};
  hal::UnitSet exact;
  for (Units rest = wish.exact; rest != 0; rest &= rest - 1)
    exact.push_back(std::countr_zero(rest));
  if (!exact.empty()) part.size = std::move(exact);
  return part;
}

}  // namespace

std::string OwnerName(int owner) { return absl::StrCat("owner", owner); }

std::string IdOf(int device) { return std::string(kDevices[device].id); }

std::unique_ptr<server::Inventory> InventoryOf(const Machine& machine) {
  std::vector<server::DriverListing> drivers;
  for (int root = 0; root < kDeviceCount; ++root) {
    if (kDevices[root].root != root) continue;
    const std::string backend = IdOf(root).substr(0, IdOf(root).find('-'));
    if (drivers.empty() || drivers.back().backend != backend) {
      drivers.push_back({.backend = backend,
                         .state = machine.Hides(root) ? server::DriverState::kFailed
                                                      : server::DriverState::kAvailable});
    }
    std::vector<hal::DeviceInfo>& listed = drivers.back().devices;
    if (const Units units = machine.UnitsOf(root); units != 0) {
      listed.insert(machine.reversed ? listed.begin() : listed.end(), InfoOf(root, units));
    }
  }
  const server::AllowList allow =
      server::ParseAllowList("*:*,*.*", server::BackendWords(drivers)).value();
  return std::make_unique<server::Inventory>(std::move(drivers), 0, allow);
}

server::Policy PolicyOf(const Conditions& conditions) {
  server::Policy policy{.max_lifetime = DurationOf(conditions.lifetime),
                        .idle_timeout = DurationOf(conditions.idle_timeout),
                        .preemption_grace = absl::Milliseconds(conditions.grace),
                        .trace = server::TraceLevel::kOff};
  for (int owner = 0; owner < kOwners; ++owner) {
    const Quota& quota = conditions.quotas[owner];
    policy.quotas[OwnerName(owner)] = {LimitOf(quota.leases),
                                       {LimitOf(quota.units), LimitOf(quota.memory)}};
  }
  return policy;
}

std::vector<server::Lessor::Closure> ClosuresOf(const Conditions& conditions) {
  std::vector<server::Lessor::Closure> closures;
  closures.reserve(conditions.cordons.size());
  for (const auto& [device, cordon] : conditions.cordons) {
    closures.push_back({IdOf(device), "it is cordoned", cordon.whole_hardware});
  }
  return closures;
}

server::LeaseRequest LeaseRequestOf(const Request& request) {
  server::LeaseRequest made{
      .owner = OwnerName(request.owner),
      .ttl = DurationOf(request.ttl),
      .request_id = request.request_id == 0 ? "" : absl::StrCat(request.request_id),
      .wait = absl::Milliseconds(request.wait),
      .priority = request.priority,
      .preemptible = request.preemptible};
  for (const Wish& wish : request.wishes) made.parts.push_back(PartOf(wish));
  return made;
}

Holding HoldingOf(const std::string& device_id, const server::Resources& resources) {
  const auto device = std::ranges::find(kDevices, device_id, &Device::id) - kDevices.begin();
  Holding holding{static_cast<int>(device), 0, resources.memory};
  for (const uint32_t unit : resources.units) holding.units |= Units{1} << unit;
  return holding;
}

std::vector<Holding> HoldingsOf(const server::Lease& lease) {
  std::vector<Holding> holdings;
  holdings.reserve(lease.record.partitions.size());
  for (const server::PartitionRecord& partition : lease.record.partitions) {
    holdings.push_back(HoldingOf(partition.device, partition.resources));
  }
  return holdings;
}

// The two are in the same order.
End EndOf(server::EndReason reason) { return static_cast<End>(static_cast<int>(reason) - 1); }

std::optional<Refusal> RefusalOf(const absl::Status& error) {
  static constexpr std::array<std::pair<Reason, Refusal>, 9> kRefusals = {{
      {reason::kDevicesBusy, Refusal::kBusy},
      {reason::kNoDevice, Refusal::kNoDevice},
      {reason::kQuotaExceeded, Refusal::kQuota},
      {reason::kJobCancelled, Refusal::kCancelled},
      {reason::kLeaseEnded, Refusal::kEnded},
      {reason::kLeaseExpired, Refusal::kEnded},
      {reason::kLeaseNotFound, Refusal::kEnded},
      {reason::kStoreFailed, Refusal::kDisk},
      {reason::kShuttingDown, Refusal::kStopping},
  }};
  const std::string name = ReasonOf(error);
  for (const auto& [reason, refusal] : kRefusals) {
    if (reason.name == name) return refusal;
  }
  return std::nullopt;
}

std::string Describe(const Request& request) {
  std::string text =
      absl::StrCat(OwnerName(request.owner), ", request id ", request.request_id, ", TTL ",
                   request.ttl == kNever ? 0 : request.ttl, ", wait ", request.wait, ", priority ",
                   request.priority, request.preemptible ? ", preemptible" : "");
  for (const Wish& wish : request.wishes) {
    absl::StrAppend(&text, " [", server::Describe(PartOf(wish)), "]");
  }
  return text;
}

std::string Describe(const std::vector<Holding>& holdings) {
  std::string text;
  for (const Holding& held : holdings) {
    absl::StrAppend(&text, " [", IdOf(held.device), ", units 0x", absl::Hex(held.units), ", ",
                    held.memory >> 20, " MiB]");
  }
  return text;
}

}  // namespace devbroker::model
