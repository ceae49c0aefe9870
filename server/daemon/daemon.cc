#include "server/daemon/daemon.h"

#include <functional>
#include <utility>

#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

// Starting a vendor's runtime on a machine of many GPUs can take tens of seconds.
constexpr absl::Duration kListingTimeout = absl::Seconds(60);
constexpr absl::Duration kStopGrace = absl::Seconds(2);

void LogInventory(const Inventory& inventory) {
  for (const DriverListing& driver : inventory.drivers()) {
    if (driver.state == DriverState::kAbsent) {
      spdlog::info("driver {} has no device: {}", driver.backend, driver.reason);
    } else if (driver.state == DriverState::kFailed) {
      spdlog::error("driver {} failed: {}", driver.backend, driver.reason);
    }
    for (const std::string& sentence : driver.unreadable) {
      spdlog::error("driver {} can't read a device: {}", driver.backend, sentence);
    }
  }
  for (const Device& device : inventory.devices()) {
    spdlog::info("device {}: {}, with {} and {} to lease", device.id, device.info.name,
                 Plural(device.units(), "unit"), FormatBytes(device.leasable_memory));
  }
  if (inventory.devices().empty()) spdlog::warn("there is no device to serve");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const Settings& settings) {
  Recovered recovered;
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store,
                   Store::Open(settings.state_dir, settings.decisions_to_keep, recovered));
  ASSIGN_OR_RETURN(std::vector<DriverListing> drivers,
                   DiscoverDrivers(settings.driver_dir, kListingTimeout));
  auto daemon = std::make_unique<Daemon>(settings, std::move(store), std::move(recovered),
                                         std::move(drivers));
  const Broker broker{daemon->inventory_, *daemon->store_, daemon->lessor_, daemon->dispatcher_};
  ASSIGN_OR_RETURN(daemon->rpc_, RpcServer::Start(broker, settings.listen));
  return daemon;
}

Daemon::Daemon(const Settings& settings, std::unique_ptr<Store> store, Recovered recovered,
               std::vector<DriverListing> drivers)
    : inventory_(std::move(drivers), settings.memory_reserve),
      host_memory_(clock_, settings.host_quota.value_or(DefaultHostQuota(inventory_))),
      store_(std::move(store)),
      lessor_(inventory_, *store_, clock_, recovered.last_decision_id,
              settings.ended_leases_to_keep, std::bind_front(&Dispatcher::StopWork, &dispatcher_)),
      dispatcher_(inventory_, lessor_, clock_, host_memory_) {
  LogInventory(inventory_);
  lessor_.Restore(std::move(recovered));
}

bool Daemon::Stop() {
  // Each of these ends threads that call into the other parts, so all come before any is destroyed.
  const bool calls_ended = rpc_ == nullptr || rpc_->Stop(kStopGrace);
  clock_.Stop();
  inventory_.StopDrivers();
  store_->Close();
  return calls_ended;
}

}  // namespace devbroker::server
