#ifndef DEVBROKER_SERVER_INVENTORY_INVENTORY_H_
#define DEVBROKER_SERVER_INVENTORY_INVENTORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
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

// One driver's view of a piece of hardware.
struct Device {
  std::string id;
  size_t index = 0;  // Its place in the inventory.
  std::string backend;
  hal::DeviceInfo info;
  uint64_t leasable_memory = 0;
  Isolation isolation;  // For the broker's jobs.
  std::unique_ptr<DeviceDriver> driver;

  uint32_t units() const { return info.units.size(); }
};

// The machine's devices, in the order that breaks ties. Immutable.
class Inventory {
 public:
  // `reserve` is the memory of each device that is never leased. By default it is an eighth of the
  // host's, and 1.5 GiB of another device's but at most a quarter.
  Inventory(std::vector<DriverListing> drivers, std::optional<uint64_t> reserve);

  const std::vector<Device>& devices() const { return devices_; }
  const std::vector<DriverListing>& drivers() const { return drivers_; }

  // Null if there is no such device.
  const Device* Find(absl::string_view id) const;

  // Whether the device may well be there, although it is not listed: its driver failed.
  bool MayBeHidden(absl::string_view id) const;

  void StopDrivers() const;

 private:
  std::vector<DriverListing> drivers_;
  std::vector<Device> devices_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_INVENTORY_H_
