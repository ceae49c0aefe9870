#include "server/daemon/daemon.h"

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

// Starting a vendor's runtime on a machine of many GPUs can take tens of seconds.
constexpr absl::Duration kListingTimeout = absl::Seconds(60);
constexpr absl::Duration kStopGrace = absl::Seconds(2);
// Of devices, and of warnings. The log drops entries that come by the thousand.
constexpr size_t kLoggedAtStart = 32;

void LogDrivers(const Inventory& inventory) {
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
}

void LogWarnings(const std::vector<std::string>& warnings) {
  const size_t logged = std::min(warnings.size(), kLoggedAtStart);
  for (size_t i = 0; i < logged; ++i) spdlog::warn("{}", warnings[i]);
  if (logged < warnings.size()) {
    spdlog::warn("and {}", Plural(warnings.size() - logged, "more warning"));
  }
}

void LogDevices(std::span<const Device> devices) {
  const size_t logged = std::min(devices.size(), kLoggedAtStart);
  for (const Device& device : devices.first(logged)) {
    spdlog::info("{}device {}: {}, with {} and {} to lease", device.simulated() ? "simulated " : "",
                 device.id, device.info.name, Plural(device.units(), "unit"),
                 FormatBytes(device.leasable_memory));
  }
  if (logged < devices.size()) {
    spdlog::info("and {}; `devbroker devices` lists them all",
                 Plural(devices.size() - logged, "more device"));
  }
  if (devices.empty()) spdlog::warn("there is no device to serve");
}

void LogInventory(const Settings& settings, const Inventory& inventory) {
  if (settings.simulate) {
    spdlog::warn("the devices are simulated, from {}: no driver runs, and jobs are dry runs",
                 Quote(settings.simulate->string()));
  }
  LogDrivers(inventory);
  if (settings.allow) {
    const auto is_root = [](const Device& device) { return device.parent == nullptr; };
    const auto hidden = inventory.all().subspan(inventory.devices().size());
    spdlog::info("the allow-list {} ({}) shows {} and hides {}", Quote(settings.allow->text),
                 settings.allow->origin, Plural(inventory.devices().size(), "device"),
                 Plural(std::ranges::count_if(hidden, is_root), "root"));
  }
  LogWarnings(inventory.warnings());
  LogDevices(inventory.devices());
}

// `machine` is a simulation, or the drivers' listings.
template <typename Machine>
absl::StatusOr<Inventory> InventoryOf(absl::StatusOr<Machine> machine, const Settings& settings) {
  RETURN_IF_ERROR(machine.status());
  if (!settings.allow) return Inventory(*std::move(machine), settings.memory_reserve);
  const absl::StatusOr<AllowList> allow =
      ParseAllowList(settings.allow->text, BackendWords(*machine));
  if (!allow.ok()) {
    return Error(reason::kBadRequest, settings.allow->origin, ": ", allow.status().message());
  }
  return Inventory(*std::move(machine), settings.memory_reserve, *allow);
}

absl::StatusOr<Inventory> TakeInventory(const Settings& settings) {
  if (settings.simulate) return InventoryOf(ReadSimulationFile(*settings.simulate), settings);
  return InventoryOf(DiscoverDrivers(settings.driver_dir, kListingTimeout), settings);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const Settings& settings) {
  // A simulation lacks the real devices, and would end their leases if it saw them.
  const char* const state_file = settings.simulate ? "simulated.db" : "state.db";
  Recovered recovered;
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store,
                   Store::Open(settings.state_dir, state_file, settings.retention, recovered));
  ASSIGN_OR_RETURN(Inventory inventory, TakeInventory(settings));
  auto daemon = std::make_unique<Daemon>(settings, std::move(store), std::move(recovered),
                                         std::move(inventory));
  const Broker broker{daemon->inventory_, *daemon->store_, daemon->lessor_, daemon->dispatcher_};
  ASSIGN_OR_RETURN(daemon->rpc_, RpcServer::Start(broker, settings.listen));
  return daemon;
}

Daemon::Daemon(const Settings& settings, std::unique_ptr<Store> store, Recovered recovered,
               Inventory inventory)
    : inventory_(std::move(inventory)),
      host_memory_(clock_, settings.host_quota.value_or(DefaultHostQuota(inventory_))),
      store_(std::move(store)),
      lessor_(inventory_, *store_, clock_, recovered.last_decision_id,
              settings.ended_leases_to_keep, settings.trace.selection,
              std::bind_front(&Dispatcher::StopWork, &dispatcher_)),
      dispatcher_(inventory_, lessor_, clock_, host_memory_, settings.trace.calls) {
  LogInventory(settings, inventory_);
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
