// `devices`, `device rescan` and `version`.

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

// With no type asked for, this counts as Client::DeviceCount() does.
size_t CountHardware(const v1::ListDevicesResponse& inventory, v1::DeviceType asked) {
  std::set<std::string> hardware;
  for (const v1::Device& device : inventory.devices()) {
    if (device.type() == v1::DEVICE_TYPE_CPU && asked != v1::DEVICE_TYPE_CPU) continue;
    hardware.insert(device.hardware_id().empty() ? device.id() : device.hardware_id());
  }
  return hardware.size();
}

std::string StateOf(const v1::Device& device) {
  return absl::StrCat(Word(device.state()), device.for_kubernetes() ? ",kubernetes" : "",
                      device.simulated() ? ",simulated" : "");
}

std::string IsolationText(const v1::Isolation& isolation) {
  if (isolation.compute() == v1::ENFORCEMENT_UNSPECIFIED) return "";
  return absl::StrCat("compute ", Word(isolation.compute()), ", memory ", Word(isolation.memory()));
}

std::string MpsText(const v1::Device& device) {
  if (device.mps() == v1::MPS_STATE_UNSPECIFIED) return "";
  return absl::StrCat(absl::StrReplaceAll(Word(device.mps()), {{"_", " "}}),
                      device.mps_reason().empty() ? "" : ": ", device.mps_reason());
}

std::string DeviceTable(const v1::ListDevicesResponse& inventory) {
  Table table;
  table.Add({"INDEX", "ID", "TYPE", "FREE UNITS", "FREE MEMORY", "STATE", "NAME"});
  std::string reasons;
  for (const v1::Device& device : inventory.devices()) {
    table.Add({absl::StrCat(device.index()), device.id(), Word(device.type()),
               absl::StrCat(device.free_units(), " of ", device.units()),
               absl::StrCat(FormatBytes(device.free_memory_bytes()), " of ",
                            FormatBytes(device.leasable_memory_bytes())),
               StateOf(device), device.name()});
    if (!device.mps_reason().empty()) {
      absl::StrAppend(&reasons, Printable(device.id()), ": MPS ", Printable(MpsText(device)), "\n");
    }
    if (device.state_reason().empty()) continue;
    absl::StrAppend(&reasons, Printable(device.id()), ": ", Printable(device.state_reason()), "\n");
  }
  return absl::StrCat(table.Text(), reasons.empty() ? "" : "\n", reasons);
}

std::string DeviceDetails(const v1::Device& device) {
  // A number that has no meaning for the device is 0, and gets no row.
  const auto known = [](uint64_t number, absl::string_view unit = "") {
    return number == 0 ? "" : absl::StrCat(number, unit);
  };
  const auto extents = [](absl::Span<const uint64_t> sizes) {
    return sizes.empty() || sizes[0] == 0 ? "" : absl::StrJoin(sizes, " x ");
  };
  Table table;
  table.AddField("Index", absl::StrCat(device.index()));
  table.AddField("Name", device.name());
  table.AddField("Vendor", device.vendor());
  table.AddField("Type", Word(device.type()));
  table.AddField("Backend", device.backend());
  table.AddField("Platform", device.platform());
  table.AddField("State", StateOf(device));
  table.AddField("State's reason", device.state_reason());
  table.AddField("Hardware id", device.hardware_id());
  table.AddField("UUID", device.uuid());
  table.AddField("PCI address", device.pci_address());
  table.AddField("NUMA node", device.has_numa_node() ? absl::StrCat(device.numa_node()) : "");
  table.AddField("Units", absl::StrCat(device.units(), " (", device.free_units(), " free)"));
  table.AddField("Unit ids", FormatUnits(device.unit_ids()));
  table.AddField("Can be split", FormatSplitting(device.splitting()));
  table.AddField("Memory", absl::StrCat(FormatBytes(device.memory_bytes()), " (",
                                        FormatBytes(device.leasable_memory_bytes()), " leasable, ",
                                        FormatBytes(device.free_memory_bytes()), " free)"));
  table.AddField("Isolation", IsolationText(device.isolation()));
  table.AddField("A program's share", IsolationText(device.program_isolation()));
  table.AddField("MPS", MpsText(device));
  table.AddField("Clock", known(device.clock_mhz(), " MHz"));
  table.AddField("Compute capability", device.compute_capability());
  table.AddField("Compute units", known(device.compute_units()));
  table.AddField("Largest grid", extents(device.max_grid_size()));
  table.AddField("Largest work group", known(device.max_work_group_size()));
  table.AddField("Largest work-item sizes", extents(device.max_work_item_sizes()));
  table.AddField("Shared memory", device.shared_memory_bytes() == 0
                                      ? ""
                                      : FormatBytes(device.shared_memory_bytes()));
  table.AddField("Warp size", known(device.warp_size()));
  table.AddField("Aspects", absl::StrJoin(device.aspects(), ", "));
  table.AddField("Kernels", device.has_kernels() ? "yes" : "none that this device can run");
  return absl::StrCat(Printable(device.id()), "\n", table.Text("  "));
}

std::string DriverTable(const v1::ListDevicesResponse& inventory) {
  Table table;
  table.Add({"DRIVER", "STATE", "RUNTIME", "REASON"});
  std::string unreadable;
  for (const v1::Driver& driver : inventory.drivers()) {
    table.Add({driver.name(), Word(driver.state()), driver.runtime_version(), driver.reason()});
    for (const std::string& sentence : driver.unreadable()) {
      absl::StrAppend(&unreadable, Printable(driver.name()),
                      " has an unreadable device: ", Printable(sentence), "\n");
    }
  }
  return absl::StrCat(table.Text(), unreadable.empty() ? "" : "\n", unreadable);
}

absl::Status PrintInventory(const v1::ListDevicesResponse& inventory, const Arguments& arguments,
                            Console& console) {
  const size_t count = CountHardware(inventory, arguments.type);
  if (arguments.json) {
    return console.Print(Json::Of(inventory).Set("count", Json::Number(count)).Text());
  }
  if (arguments.count_only) return console.Print(absl::StrCat(count, "\n"));

  std::vector<std::string> sections;
  if (inventory.devices().empty()) {
    const bool any_type = arguments.type == v1::DEVICE_TYPE_UNSPECIFIED;
    sections.push_back(any_type ? "No devices.\n" : "No " + Word(arguments.type) + " devices.\n");
  } else if (arguments.verbose) {
    for (const v1::Device& device : inventory.devices()) sections.push_back(DeviceDetails(device));
  } else {
    sections.push_back(DeviceTable(inventory));
  }
  if (!inventory.drivers().empty()) sections.push_back(DriverTable(inventory));
  return console.Print(absl::StrJoin(sections, "\n"));
}

}  // namespace

absl::Status RunDevices(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const v1::ListDevicesResponse inventory, client.Devices(arguments.type));
  return PrintInventory(inventory, arguments, console);
}

absl::Status RunDeviceRescan(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const v1::ListDevicesResponse inventory, client.Rescan());
  return PrintInventory(inventory, arguments, console);
}

absl::Status RunVersion(const Arguments& arguments, Console& console) {
  const absl::StatusOr<Client> client = Connect(arguments);
  const absl::StatusOr<v1::GetVersionResponse> daemon =
      client.ok() ? client->Version() : client.status();
  if (!absl::IsUnavailable(daemon.status())) RETURN_IF_ERROR(daemon.status());

  if (arguments.json) {
    Json own = Json::Object();
    own.Set("version", Json::String(Version())).Set("git_revision", Json::String(GitRevision()));
    return console.Print(Json::Of(daemon.value_or(v1::GetVersionResponse()))
                             .Set("address", daemon.ok() ? Json::String(client->address()) : Json())
                             .Set("error", daemon.ok() ? Json() : Json::OfError(daemon.status()))
                             .Set("client", own)
                             .Text());
  }
  Table table;
  table.Add({"devbroker", absl::StrCat(Version(), " (", GitRevision(), ")")});
  if (daemon.ok()) {
    table.Add({"devbrokerd", absl::StrCat(daemon->version(), " (", daemon->git_revision(), ") at ",
                                          client->address())});
    for (const v1::DriverVersion& driver : daemon->drivers()) {
      table.Add({"driver " + driver.name(),
                 driver.runtime_version().empty() ? "no runtime" : driver.runtime_version()});
    }
  }
  RETURN_IF_ERROR(console.Print(table.Text()));
  if (!daemon.ok()) console.Report(daemon.status(), /*json=*/false);
  return absl::OkStatus();
}

}  // namespace devbroker::cli
