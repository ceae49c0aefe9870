#include "server/inventory/inventory.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/misspelling.h"
#include "base/text.h"
#include "server/inventory/exposure.h"
#include "server/inventory/split.h"
#include "server/inventory/words.h"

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

// A listing for each backend, in the order of their first devices.
std::vector<DriverListing> SimulatedDrivers(const Simulation& simulation) {
  std::vector<DriverListing> drivers;
  for (const DeviceTree& root : simulation.devices) {
    if (std::ranges::count(drivers, root.backend, &DriverListing::backend) > 0) continue;
    drivers.push_back({.backend = root.backend,
                       .state = DriverState::kAvailable,
                       .reason = "simulated",
                       .runtime_version = "simulated"});
  }
  return drivers;
}

// Calls visit(device, its parent or null) for a whole tree, parents first.
template <typename Visit>
void Walk(const DeviceTree& device, const DeviceTree* parent, const Visit& visit) {
  visit(device, parent);
  for (const DeviceTree& child : device.sub_devices) Walk(child, &device, visit);
}

// Their devices are compared as the inventory has them.
bool SameDriver(const DriverListing& a, const DriverListing& b) {
  return a.backend == b.backend && a.program == b.program && a.state == b.state &&
         a.reason == b.reason && a.runtime_version == b.runtime_version &&
         a.unreadable == b.unreadable && a.answered == b.answered;
}

bool SameDevice(const Device& a, const Device& b) {
  return a.id == b.id && a.backend == b.backend && a.root().index == b.root().index &&
         a.leasable_memory == b.leasable_memory && a.unit_ids == b.unit_ids && a.mps == b.mps &&
         a.for_kubernetes == b.for_kubernetes && SameDescription(a.info, b.info);
}

Mps MpsOf(const DeviceTree& root, const MpsByDevice& mps) {
  if (root.backend != "cuda") return {};
  const auto found = mps.find(root.id);
  return found == mps.end() ? Mps{.state = MpsState::kOff} : found->second;
}

}  // namespace

std::vector<std::string> BackendWords(std::span<const DriverListing> drivers) {
  std::vector<std::string> words(SyclBackends().begin(), SyclBackends().end());
  for (const DriverListing& driver : drivers) {
    if (std::ranges::count(words, driver.backend) == 0) words.push_back(driver.backend);
  }
  return words;
}

std::vector<std::string> BackendWords(const Simulation& simulation) {
  return BackendWords(SimulatedDrivers(simulation));
}

Inventory::Inventory(std::vector<DriverListing> drivers, std::optional<uint64_t> reserve,
                     const std::optional<AllowList>& allow, const Inventory* earlier,
                     const MpsByDevice& mps)
    : drivers_(std::move(drivers)) {
  if (earlier != nullptr) device_drivers_ = earlier->device_drivers_;
  std::ranges::sort(drivers_, {}, PlaceOf);
  std::vector<DeviceTree> roots;
  for (const DriverListing& driver : drivers_) {
    for (const hal::DeviceInfo& info : driver.devices) {
      roots.push_back(
          RootOf(absl::StrCat(driver.backend, "-", info.hardware_id), driver.backend, info));
      DeriveSubDevices(roots.back(), info.units, kSubDeviceLevels);
    }
  }
  Fill(roots, reserve, allow, mps);
  for (Device& device : devices_) {
    if (device.parent != nullptr) continue;
    const auto listing = std::ranges::find(drivers_, device.backend, &DriverListing::backend);
    std::shared_ptr<DeviceDriver>& driver = device_drivers_[device.id];
    if (driver == nullptr) {
      driver = std::make_shared<DeviceDriver>(listing->program, device.id, device.info);
    }
    device.driver = driver;
  }
  for (Device& device : devices_) device.driver = device.root().driver;
}

Inventory::Inventory(const Simulation& simulation, std::optional<uint64_t> reserve,
                     const std::optional<AllowList>& allow, const MpsByDevice& mps)
    : drivers_(SimulatedDrivers(simulation)), simulated_(true) {
  Fill(simulation.devices, reserve, allow, mps);
  // A simulation may invent a backend, so a slip of the keys can't be refused.
  for (const DriverListing& driver : drivers_) {
    const std::optional<std::string> near = NearestWord(driver.backend, SyclBackends());
    if (!near || *near == driver.backend) continue;
    warnings_.push_back(absl::StrCat("the simulated backend ", Quote(driver.backend),
                                     " is not one of SYCL's; did you mean ", Quote(*near), "?"));
  }
}

void Inventory::Fill(std::span<const DeviceTree> roots, std::optional<uint64_t> reserve,
                     const std::optional<AllowList>& allow, const MpsByDevice& mps) {
  backend_words_ = BackendWords(drivers_);
  Exposure exposure = Expose(roots, allow.value_or(AllowList()));
  warnings_ = std::move(exposure.warnings);
  visible_ = exposure.visible.size();

  // Every place is settled first, since a visible part may come before its parent.
  absl::flat_hash_map<const DeviceTree*, size_t> places;
  const auto place = [&](const DeviceTree& tree, const DeviceTree* /*parent*/) {
    places.try_emplace(&tree, places.size());
  };
  for (const DeviceTree* tree : exposure.visible) place(*tree, nullptr);
  for (const DeviceTree& root : roots) Walk(root, nullptr, place);
  devices_.resize(places.size());

  for (const DeviceTree& root : roots) {
    const uint64_t total = root.info.memory_bytes;
    const uint64_t leasable = total - std::min(total, reserve.value_or(DefaultReserve(root.info)));
    const Mps its_mps = MpsOf(root, mps);
    // Under MPS, partitions keep their number of SMs, but can share them.
    const hal::Enforcement at_best =
        its_mps.serving() ? hal::Enforcement::kLimited : hal::Enforcement::kExclusive;
    Walk(root, nullptr, [&](const DeviceTree& tree, const DeviceTree* parent) {
      const size_t index = places.at(&tree);
      devices_[index] = {
          .id = tree.id,
          .index = index,
          .backend = tree.backend,
          .info = tree.info,
          .leasable_memory = Proportion(leasable, tree.info.memory_bytes, total),
          // A budget caps how much memory a lease has; its bandwidth stays shared.
          .isolation = {std::min(tree.info.compute_enforcement, at_best),
                        hal::Enforcement::kLimited},
          .unit_ids = tree.unit_ids,
          .parent = parent == nullptr ? nullptr : &devices_[places.at(parent)],
          .mps = its_mps,
      };
      devices_[index].info.units = tree.topology;
      for (const ByAffinity rule : kAffinityRules) {
        std::vector<hal::UnitSet> groups = AffinityGroups(root.topology, tree.unit_ids, rule);
        if (!groups.empty()) devices_[index].affinity_groups[rule.domain] = std::move(groups);
      }
      indices_.try_emplace(absl::AsciiStrToLower(tree.id), index);
    });
  }
}

void Inventory::GiveToKubernetes(std::span<const std::string> names) {
  std::set<hal::DeviceType> types;
  std::set<std::string> hardware;
  for (const std::string& name : names) {
    if (const std::optional<hal::DeviceType> type = TypeNamed(absl::AsciiStrToLower(name))) {
      types.insert(*type);
    } else if (const Device* device = Find(name)) {
      hardware.insert(device->root().info.hardware_id);
    } else {
      warnings_.push_back(absl::StrCat("kubernetes: ", Quote(name),
                                       " is neither gpu, accelerator, cpu nor the id of a device"));
    }
  }
  for (const Device& device : devices_) {
    if (types.contains(device.info.type)) hardware.insert(device.root().info.hardware_id);
  }
  for (Device& device : devices_) {
    device.for_kubernetes = hardware.contains(device.root().info.hardware_id);
  }
}

const Device* Inventory::Find(absl::string_view id) const {
  auto found = indices_.find(id);
  if (found == indices_.end()) found = indices_.find(absl::AsciiStrToLower(id));
  return found == indices_.end() ? nullptr : &devices_[found->second];
}

bool Inventory::MayBeHidden(absl::string_view id) const {
  const size_t dash = id.find('-');  // No backend's name has one.
  if (simulated_ || dash == absl::string_view::npos) return false;
  const auto driver =
      std::ranges::find(drivers_, std::string(id.substr(0, dash)), &DriverListing::backend);
  if (driver == drivers_.end()) return true;  // Its program is missing.
  return driver->state == DriverState::kFailed || !driver->unreadable.empty() ||
         (driver->state == DriverState::kAbsent && !driver->answered);
}

bool Inventory::SameAs(const Inventory& other) const {
  return visible_ == other.visible_ && simulated_ == other.simulated_ &&
         warnings_ == other.warnings_ && std::ranges::equal(drivers_, other.drivers_, SameDriver) &&
         std::ranges::equal(devices_, other.devices_, SameDevice);
}

void Inventory::StopDrivers() const {
  for (const auto& [id, driver] : device_drivers_) driver->Stop();
}

}  // namespace devbroker::server
