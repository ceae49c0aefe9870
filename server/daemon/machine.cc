#include "server/daemon/machine.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/inventory/yaml_file.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

using Listings = std::vector<DriverListing>;

// Starting a vendor's runtime on a machine of many GPUs can take tens of seconds.
constexpr absl::Duration kListingTimeout = absl::Seconds(60);
constexpr size_t kMaxBootIdBytes = 256;
// Of devices, and of warnings. The log drops entries that come by the thousand.
constexpr size_t kMaxLogged = 32;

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
  const size_t logged = std::min(warnings.size(), kMaxLogged);
  for (size_t i = 0; i < logged; ++i) spdlog::warn("{}", warnings[i]);
  if (logged < warnings.size()) {
    spdlog::warn("and {}", Plural(warnings.size() - logged, "more warning"));
  }
}

void LogDevices(std::span<const Device> devices) {
  const size_t logged = std::min(devices.size(), kMaxLogged);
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

}  // namespace

absl::StatusOr<std::string> ReadBootId(const std::filesystem::path& file) {
  constexpr const char* kAdvice =
      "; set boot_id_file to a file whose text differs after each start of the machine";
  absl::StatusOr<std::string> id = ReadTextFile(file, "the boot id", kMaxBootIdBytes);
  if (!id.ok()) return Error(reason::kBadRequest, id.status().message(), kAdvice);
  absl::StripAsciiWhitespace(&*id);
  if (!id->empty()) return id;
  return Error(reason::kBadRequest, "the boot id ", Quote(file.string()), " is empty", kAdvice);
}

absl::StatusOr<Machine> ListMachine(const Settings& settings) {
  Machine machine;
  if (settings.simulate) {
    ASSIGN_OR_RETURN(machine, ReadSimulationFile(*settings.simulate));
  } else {
    ASSIGN_OR_RETURN(machine, DiscoverDrivers(settings.driver_dir, kListingTimeout));
  }
  return machine;
}

void KeepListingsOfFailedDrivers(const Machine& earlier, Machine& machine) {
  auto* const drivers = std::get_if<Listings>(&machine);
  if (drivers == nullptr) return;
  const auto& before = std::get<Listings>(earlier);
  for (DriverListing& driver : *drivers) {
    if (driver.answered && driver.state != DriverState::kFailed) continue;
    const auto kept = std::ranges::find(before, driver.backend, &DriverListing::backend);
    if (kept == before.end() || kept->devices.empty()) continue;
    spdlog::error("driver {} failed, so its devices stay as they were: {}", driver.backend,
                  driver.reason);
    driver = *kept;
  }
}

absl::StatusOr<std::optional<AllowList>> AllowListOf(const Settings& settings,
                                                     const Machine& machine) {
  if (!settings.allow) return std::optional<AllowList>();
  const std::vector<std::string> backends =
      std::visit([](const auto& listed) { return BackendWords(listed); }, machine);
  absl::StatusOr<AllowList> allow = ParseAllowList(settings.allow->text, backends);
  if (allow.ok()) return std::optional(*std::move(allow));
  return Error(reason::kBadRequest, settings.allow->origin, ": ", allow.status().message());
}

Inventory InventoryOf(const Machine& machine, const Settings& settings,
                      const std::optional<AllowList>& allow, const Inventory* earlier,
                      const MpsByDevice& mps) {
  const auto* drivers = std::get_if<Listings>(&machine);
  Inventory inventory =
      drivers != nullptr
          ? Inventory(*drivers, settings.memory_reserve, allow, earlier, mps)
          : Inventory(std::get<Simulation>(machine), settings.memory_reserve, allow, mps);
  inventory.GiveToKubernetes(settings.kubernetes);
  return inventory;
}

MpsPlaces MpsPlacesOf(const Settings& settings) {
  namespace fs = std::filesystem;
  const fs::path state_dir = fs::absolute(settings.state_dir);
  fs::path folder = settings.mps_dir;
  // Beside a socket, it is within the reach of the same users.
  for (const ListenAddress& address : settings.doors.listen) {
    const auto* socket = std::get_if<fs::path>(&address);
    if (socket != nullptr && folder.empty())
      folder = fs::path(*socket).replace_extension() += "-mps";
  }
  folder = fs::absolute(folder.empty() ? state_dir / "mps" : folder).lexically_normal();
  return {.folder = folder.has_filename() ? folder : folder.parent_path(),
          .log_dir = state_dir / "mps-log",
          .record = state_dir / (settings.simulate ? "simulated-mps-devices" : "mps-devices"),
          .external = settings.mps_external};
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

}  // namespace devbroker::server
