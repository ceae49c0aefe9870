#ifndef DEVBROKER_SERVER_INVENTORY_INVENTORY_H_
#define DEVBROKER_SERVER_INVENTORY_INVENTORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "backends/hal/device_info.h"
#include "server/drivers/device_driver.h"
#include "server/drivers/discovery.h"

namespace devbroker::server {

struct Isolation {
  hal::Enforcement compute = hal::Enforcement::kAdvisory;
  hal::Enforcement memory = hal::Enforcement::kAdvisory;
};

// One driver's view of a piece of hardware: all of it, which is a root, or a part of it.
struct Device {
  std::string id;
  size_t index = 0;  // Its place in Inventory::all(), and in devices() if it is there.
  std::string backend;
  hal::DeviceInfo info;
  uint64_t leasable_memory = 0;
  Isolation isolation;  // For the broker's jobs.
  // Its units, as indices into root().info.units. Leases and drivers use these numbers.
  hal::UnitSet unit_ids;
  // Null for a root. A part draws on the units and the memory of all its ancestors.
  const Device* parent = nullptr;
  // Shared by a root and its parts. Null if the device is simulated.
  std::shared_ptr<DeviceDriver> driver;

  uint32_t units() const { return unit_ids.size(); }
  bool simulated() const { return driver == nullptr; }
  const Device& root() const { return parent == nullptr ? *this : parent->root(); }
};

// The machine's devices, in the order that breaks ties. Immutable.
class Inventory {
 public:
  // `reserve` is the memory of each device that is never leased. By default it is an eighth of the
  // host's, and 1.5 GiB of another device's but at most a quarter.
  Inventory(std::vector<DriverListing> drivers, std::optional<uint64_t> reserve);

  // The devices that the allow-list shows, which are those that can be selected.
  std::span<const Device> devices() const { return all().first(visible_); }
  // Those, then the hidden roots and parts, on which earlier leases carry on.
  std::span<const Device> all() const { return devices_; }
  bool simulated() const { return simulated_; }
  // The backends that selectors may name: SYCL's, and those of any further drivers.
  const std::vector<std::string>& backend_words() const { return backend_words_; }
  const std::vector<DriverListing>& drivers() const { return drivers_; }

  // Finds hidden devices too. Null if there is no such device.
  const Device* Find(absl::string_view id) const;

  // Whether the device may well be there, although it is not listed: its driver failed.
  bool MayBeHidden(absl::string_view id) const;

  void StopDrivers() const;

 private:
  std::vector<DriverListing> drivers_;
  std::vector<Device> devices_;
  size_t visible_ = 0;
  bool simulated_ = false;
  std::vector<std::string> backend_words_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_INVENTORY_H_
