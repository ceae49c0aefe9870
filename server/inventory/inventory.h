#ifndef DEVBROKER_SERVER_INVENTORY_INVENTORY_H_
#define DEVBROKER_SERVER_INVENTORY_INVENTORY_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "backends/hal/device_info.h"
#include "server/drivers/device_driver.h"
#include "server/drivers/discovery.h"
#include "server/inventory/allow_list.h"
#include "server/inventory/device_tree.h"
#include "server/inventory/simulation.h"

namespace devbroker::server {

struct Isolation {
  hal::Enforcement compute = hal::Enforcement::kAdvisory;
  hal::Enforcement memory = hal::Enforcement::kAdvisory;
};

// Numbered like devbroker.v1.MpsState.
enum class MpsState : uint8_t { kUnspecified = 0, kOff, kOn, kTurningOn, kTurningOff, kFailed };

// How NVIDIA's Multi-Process Service stands on a device.
struct Mps {
  MpsState state = MpsState::kUnspecified;  // Stays so on a device that MPS can never serve.
  std::string reason;                       // Why it is pending or has failed, and what to do.
  // CUDA_MPS_PIPE_DIRECTORY for its clients. Not empty exactly while MPS serves the device. It
  // changes only while the hardware has no lease, but for when MPS dies and can't be started again.
  std::filesystem::path pipe_dir;

  bool serving() const { return !pipe_dir.empty(); }
  bool operator==(const Mps&) const = default;
};

// By the id of a root device. MPS is off on a CUDA device that is left out.
using MpsByDevice = std::map<std::string, Mps>;

// One driver's view of a piece of hardware: all of it, which is a root, or a part of it.
struct Device {
  std::string id;
  size_t index = 0;  // Its place in Inventory::all(), and in devices() if it is there.
  std::string backend;
  hal::DeviceInfo info;  // Only a root's lists the units.
  uint64_t leasable_memory = 0;
  Isolation isolation;  // For the broker's jobs.
  // Its units, as indices into root().info.units. Leases and drivers use these numbers.
  hal::UnitSet unit_ids;
  // What AffinityGroups() gives for those, where it gives any, so that no selection works it out.
  std::map<std::optional<hal::AffinityDomain>, std::vector<hal::UnitSet>> affinity_groups;
  // Null for a root. A part draws on the units and the memory of all its ancestors.
  const Device* parent = nullptr;
  // Shared by a root and its parts. Null if the device is simulated.
  std::shared_ptr<DeviceDriver> driver;
  Mps mps;                      // A part has its root's.
  bool for_kubernetes = false;  // The same for all views and parts of its hardware.

  uint32_t units() const { return unit_ids.size(); }
  bool simulated() const { return driver == nullptr; }
  const Device& root() const { return parent == nullptr ? *this : parent->root(); }
};

// The backends that an allow-list or a selector may name: SYCL's, then any others here.
std::vector<std::string> BackendWords(std::span<const DriverListing> drivers);
std::vector<std::string> BackendWords(const Simulation& simulation);

// The machine's devices, in the order that breaks ties. Immutable.
class Inventory {
 public:
  // `reserve` is the memory of each device that is never leased. By default it is an eighth of the
  // host's, and 1.5 GiB of another device's but at most a quarter. With no allow-list, the roots
  // are shown. A device that `earlier` or one of its forerunners had keeps its DeviceDriver, so
  // that what was made for a lease under them goes on working.
  Inventory(std::vector<DriverListing> drivers, std::optional<uint64_t> reserve,
            const std::optional<AllowList>& allow = {}, const Inventory* earlier = nullptr,
            const MpsByDevice& mps = {});
  Inventory(const Simulation& simulation, std::optional<uint64_t> reserve,
            const std::optional<AllowList>& allow = {}, const MpsByDevice& mps = {});
  // Devices point to one another. A move leaves them where they are.
  Inventory(const Inventory&) = delete;
  Inventory& operator=(const Inventory&) = delete;
  Inventory(Inventory&&) = default;

  // Marks the hardware that these types and ids name. Call it before the inventory is shared.
  void GiveToKubernetes(std::span<const std::string> names);

  // The devices that the allow-list shows, which are those that can be selected.
  std::span<const Device> devices() const { return all().first(visible_); }
  // Those, then the hidden roots and parts, on which earlier leases carry on.
  std::span<const Device> all() const { return devices_; }
  bool simulated() const { return simulated_; }
  // The backends that selectors may name: SYCL's, and those of any further drivers.
  const std::vector<std::string>& backend_words() const { return backend_words_; }
  const std::vector<DriverListing>& drivers() const { return drivers_; }
  // A sentence for each thing in the allow-list or the simulation that is likely a mistake.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Ignores letter case, and finds hidden devices too. Null if there is no such device.
  const Device* Find(absl::string_view id) const;

  // Whether the device may well be there, although it is not listed: its driver gave no answer, or
  // one that may leave it out.
  bool MayBeHidden(absl::string_view id) const;

  // Whether the two list the same drivers and devices, in the same order and alike in every way.
  bool SameAs(const Inventory& other) const;

  // Stops those of its forerunners too.
  void StopDrivers() const;

 private:
  void Fill(std::span<const DeviceTree> roots, std::optional<uint64_t> reserve,
            const std::optional<AllowList>& allow, const MpsByDevice& mps);

  std::vector<DriverListing> drivers_;
  std::vector<Device> devices_;
  size_t visible_ = 0;
  bool simulated_ = false;
  std::vector<std::string> backend_words_;
  std::vector<std::string> warnings_;
  absl::flat_hash_map<std::string, size_t> indices_;  // By id, in lower case.
  // By root id. It has the devices that have gone too.
  std::map<std::string, std::shared_ptr<DeviceDriver>> device_drivers_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_INVENTORY_H_
