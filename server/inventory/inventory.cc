#include "server/inventory/inventory.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace devbroker::server {
namespace {

// A native driver comes before OpenCL, and so wins a tie over the same hardware. Back ends that the
// daemon has never heard of go between, by name.
std::pair<size_t, std::string> PlaceOf(const DriverListing& driver) {
  constexpr std::array kNative = {"level_zero", "cuda", "hip", "native_cpu"};
  if (driver.backend == "opencl") return {kNative.size() + 1, ""};
  return {std::find(kNative.begin(), kNative.end(), driver.backend) - kNative.begin(),
          driver.backend};
}

// The host needs room for the system and for tensors in transit; a GPU for the vendor's runtime.
uint64_t DefaultReserve(const hal::DeviceInfo& info) {
  if (info.type == hal::DeviceType::kCpu) return info.memory_bytes / 8;
  return std::min(uint64_t{1536} << 20, info.memory_bytes / 4);
}

}  // namespace

Inventory::Inventory(std::vector<DriverListing> drivers, std::optional<uint64_t> reserve)
    : drivers_(std::move(drivers)) {
  std::ranges::sort(drivers_, {}, PlaceOf);
  for (const DriverListing& driver : drivers_) {
    for (const hal::DeviceInfo& info : driver.devices) {
      const std::string id = absl::StrCat(driver.backend, "-", info.hardware_id);
      const uint64_t reserved = std::min(info.memory_bytes, reserve.value_or(DefaultReserve(info)));
      devices_.push_back({
          .id = id,
          .index = devices_.size(),
          .backend = driver.backend,
          .info = info,
          .leasable_memory = info.memory_bytes - reserved,
          // A budget caps how much memory a lease has; its bandwidth stays shared.
          .isolation = {info.compute_enforcement, hal::Enforcement::kLimited},
          .unit_ids = hal::UnitSet(info.units.size()),
          .driver = std::make_shared<DeviceDriver>(driver.program, id, info),
      });
      std::iota(devices_.back().unit_ids.begin(), devices_.back().unit_ids.end(), 0);
    }
  }
  visible_ = devices_.size();
  backend_words_ = {"level_zero", "opencl", "cuda", "hip", "native_cpu"};
}

const Device* Inventory::Find(absl::string_view id) const {
  const auto found = std::ranges::find_if(devices_, [&](const Device& d) { return d.id == id; });
  return found == devices_.end() ? nullptr : &*found;
}

bool Inventory::MayBeHidden(absl::string_view id) const {
  return std::ranges::any_of(drivers_, [&](const DriverListing& driver) {
    return (driver.state == DriverState::kFailed || !driver.unreadable.empty()) &&
           absl::StartsWith(id, absl::StrCat(driver.backend, "-"));
  });
}

void Inventory::StopDrivers() const {
  for (const Device& device : devices_) device.driver->Stop();
}

}  // namespace devbroker::server
