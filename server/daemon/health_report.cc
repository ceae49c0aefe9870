#include "server/daemon/health_report.h"

#include <algorithm>
#include <utility>

namespace devbroker::server {
namespace {

// A machine that simply has no device is in good health.
bool CanRunJobs(const Inventory& inventory, const Warden& warden) {
  if (!inventory.devices().empty()) return warden.AnyDeviceReady();
  return std::ranges::count(inventory.drivers(), DriverState::kFailed, &DriverListing::state) == 0;
}

}  // namespace

void HealthReport::OnDeviceChange() {
  const MutexLock lock(mutex_);
  const Inventory& inventory = lessor_.inventory();
  std::map<std::string, bool> report;
  for (const auto& [name, serving] : reported_) report[name] = false;
  for (const Device& device : inventory.devices()) {
    report[device.id] = warden_.HealthOf(device).state == DeviceHealth::State::kReady;
  }
  report[kJobServiceName] = CanRunJobs(inventory, warden_);
  for (const auto& [name, serving] : report) {
    const auto before = reported_.find(name);
    if (before == reported_.end() || before->second != serving) rpc_.SetServing(name, serving);
  }
  reported_ = std::move(report);
}

}  // namespace devbroker::server
