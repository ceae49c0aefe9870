#include "client/cli/operator/diagnosis.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "base/text.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

struct Vendor {
  absl::string_view backend;
  absl::string_view name;
  // The kernel's drivers that its runtime works with.
  std::array<absl::string_view, 2> kernel_drivers;
  absl::string_view runtime;
  absl::string_view nodes;
};

constexpr std::array<Vendor, 3> kVendors = {{
    {"cuda", "NVIDIA", {"nvidia"}, "NVIDIA's driver with libcuda.so.1", "/dev/nvidia*"},
    {"hip", "AMD", {"amdgpu"}, "ROCm's HIP runtime", "/dev/kfd and /dev/dri/renderD*"},
    {"level_zero",
     "Intel",
     {"i915", "xe"},
     "the Level Zero loader and Intel's compute runtime",
     "/dev/dri/renderD*"},
}};

constexpr absl::string_view kThenRescan = " Then run 'devbroker device rescan'.";

std::vector<PciCard> CardsOf(const Vendor& vendor, std::vector<PciCard> cards) {
  std::erase_if(cards, [&](const PciCard& card) { return card.backend != vendor.backend; });
  return cards;
}

// "the machine has 2 NVIDIA GPUs".
std::string Presence(const Vendor& vendor, const std::vector<PciCard>& cards) {
  return "the machine has " + Plural(cards.size(), absl::StrCat(vendor.name, " GPU"));
}

std::optional<Finding> KernelFault(const Vendor& vendor, const std::vector<PciCard>& cards) {
  for (const PciCard& card : cards) {
    const std::string& bound = card.kernel_driver;
    if (!bound.empty() && std::ranges::count(vendor.kernel_drivers, bound) > 0) continue;
    return Finding{Level::kFault, "driver", std::string(vendor.backend),
                   absl::StrCat("the ", vendor.name, " GPU at ", card.address, " is bound to ",
                                bound.empty() ? "no kernel driver" : "the kernel driver " + bound),
                   absl::StrCat("Install and load the ", vendor.kernel_drivers[0],
                                " kernel module; dmesg says why it did not take the card.")};
  }
  return std::nullopt;
}

// For a vendor whose cards are there, and whose driver is absent or, if null, not installed.
Finding JudgeUnserved(const Vendor& vendor, const v1::Driver* driver,
                      const std::vector<PciCard>& cards, const v1::ListDevicesResponse& inventory) {
  if (std::optional<Finding> fault = KernelFault(vendor, cards)) return *std::move(fault);
  Finding finding{Level::kFault, "driver", std::string(vendor.backend), Presence(vendor, cards)};
  if (driver == nullptr) {
    absl::StrAppend(&finding.message, ", but the daemon has no such driver");
    finding.remedy = absl::StrCat("Build or install devbroker-driver-", vendor.backend,
                                  " in the daemon's folder of drivers.", kThenRescan);
  } else {
    absl::StrAppend(&finding.message, ", but the driver is absent: ", driver->reason());
    finding.remedy = absl::StrCat("Install ", vendor.runtime,
                                  ", and let the daemon's user, or its container, open ",
                                  vendor.nodes, ".", kThenRescan);
  }
  const auto served = [&](const PciCard& card) {
    return std::ranges::any_of(inventory.devices(), [&](const v1::Device& device) {
      return absl::EqualsIgnoreCase(device.pci_address(), card.address);
    });
  };
  if (std::ranges::all_of(cards, served)) {
    finding.level = Level::kWarning;
    absl::StrAppend(&finding.message, "; another driver stands in");
  }
  return finding;
}

Finding JudgeDriver(const v1::Driver& driver) {
  Finding finding{Level::kOk, "driver", driver.name(), Word(driver.state())};
  if (!driver.runtime_version().empty()) {
    absl::StrAppend(&finding.message, ", runtime ", driver.runtime_version());
  }
  if (!driver.reason().empty()) absl::StrAppend(&finding.message, " (", driver.reason(), ")");
  if (driver.state() == v1::DRIVER_STATE_FAILED) {
    finding.level = Level::kFault;
    finding.remedy = absl::StrCat(
        "See the daemon's log, that this driver is of the daemon's version, and that the vendor's "
        "own tools work.",
        kThenRescan);
  }
  return finding;
}

void JudgeDrivers(const v1::ListDevicesResponse& inventory, const std::vector<PciCard>& cards,
                  Findings& findings) {
  const auto& drivers = inventory.drivers();
  Findings unserved;
  for (const Vendor& vendor : kVendors) {
    const auto named = std::ranges::find_if(
        drivers, [&](const v1::Driver& driver) { return driver.name() == vendor.backend; });
    const v1::Driver* driver = named == drivers.end() ? nullptr : &*named;
    const std::vector<PciCard> own = CardsOf(vendor, cards);
    if (own.empty()) continue;
    if (driver == nullptr || driver->state() == v1::DRIVER_STATE_ABSENT) {
      unserved.push_back(JudgeUnserved(vendor, driver, own, inventory));
    }
  }
  for (const v1::Driver& driver : drivers) {
    if (std::ranges::count(unserved, driver.name(), &Finding::subject) > 0) continue;
    findings.push_back(JudgeDriver(driver));
    for (const std::string& sentence : driver.unreadable()) {
      findings.push_back(
          {Level::kFault, "driver", driver.name(), "a device is unreadable: " + sentence,
           absl::StrCat("Look for the card in dmesg; it may need a reset.", kThenRescan)});
    }
  }
  findings.insert(findings.end(), unserved.begin(), unserved.end());
}

Finding JudgeDevice(const v1::Device& device) {
  Finding finding{Level::kOk, "device", device.id(),
                  device.state_reason().empty() ? Word(device.state()) : device.state_reason()};
  if (device.simulated()) finding.message += " (simulated)";
  if (device.state() == v1::DEVICE_STATE_QUARANTINED) {
    finding.level = Level::kFault;
    finding.remedy =
        "Find the faults' cause in the daemon's log and in dmesg. The device opens by itself once "
        "a probe passes.";
  } else if (device.state() == v1::DEVICE_STATE_CORDONED) {
    finding.level = Level::kWarning;
    finding.remedy = "When it is fit for use, an admin runs 'devbroker device uncordon ID'.";
  } else if (device.state() == v1::DEVICE_STATE_RECOVERING) {
    finding.level = Level::kWarning;
    finding.remedy = "Its driver is restarting. If that goes on, see the daemon's log.";
  } else if (!device.has_kernels()) {
    finding.level = Level::kWarning;
    finding.message += ", but its driver has no kernels for it, so the broker's jobs can't run";
    finding.remedy = "Build the driver for this device's architecture.";
  }
  return finding;
}

Finding JudgeMps(const v1::Device& device) {
  Finding finding{Level::kWarning, "mps", device.id()};
  switch (device.mps()) {
    case v1::MPS_STATE_ON:
      finding.level = Level::kOk;
      finding.message = "on, so programs are limited to their shares";
      break;
    case v1::MPS_STATE_OFF:
      finding.level = Level::kNote;
      finding.message = "off, so a program's share is only advisory";
      finding.remedy =
          "To enforce shares, name the device under 'mps' in the daemon's "
          "configuration, and send the daemon SIGHUP.";
      break;
    case v1::MPS_STATE_TURNING_ON:
    case v1::MPS_STATE_TURNING_OFF:
      finding.message = device.mps() == v1::MPS_STATE_TURNING_ON ? "turning on" : "turning off";
      finding.remedy = "Wait until the device has no lease, or run 'devbroker device drain ID'.";
      break;
    case v1::MPS_STATE_FAILED:
      finding.level = Level::kFault;
      finding.message = "failed";
      finding.remedy = "Mend that, and send the daemon SIGHUP; or take the device out of 'mps'.";
      break;
    default:
      finding.message = "in the unknown state " + Word(device.mps());
  }
  if (!device.mps_reason().empty()) absl::StrAppend(&finding.message, ": ", device.mps_reason());
  return finding;
}

}  // namespace

Finding JudgeVersion(const v1::GetVersionResponse& daemon, const v1::GetVersionResponse& client) {
  const auto text = [](const v1::GetVersionResponse& program) {
    return absl::StrCat(program.version(), " (", program.git_revision(), ")");
  };
  if (text(daemon) == text(client)) {
    return {Level::kOk, "version", "", "the daemon and this client are both " + text(client)};
  }
  return {Level::kWarning, "version", "",
          absl::StrCat("the daemon is ", text(daemon), ", and this client is ", text(client)),
          "Upgrade the older one; a daemon needs a restart for that, which its leases survive."};
}

Findings JudgeInventory(const v1::ListDevicesResponse& inventory,
                        const std::vector<PciCard>& cards) {
  const bool simulated = std::ranges::any_of(inventory.devices(), &v1::Device::simulated);
  Findings findings;
  JudgeDrivers(inventory, simulated ? std::vector<PciCard>() : cards, findings);
  if (inventory.devices().empty()) {
    findings.push_back({Level::kWarning, "device", "", "the daemon has no device",
                        "See that it has drivers, and that its allow-list hides no more than you "
                        "mean it to."});
  }
  for (const v1::Device& device : inventory.devices()) findings.push_back(JudgeDevice(device));
  for (const v1::Device& device : inventory.devices()) {
    if (device.mps() != v1::MPS_STATE_UNSPECIFIED) findings.push_back(JudgeMps(device));
  }
  return findings;
}

Findings JudgeEndings(const std::vector<v1::Lease>& holders, absl::Time now) {
  constexpr absl::Duration kTooLong = absl::Minutes(1);
  Findings findings;
  for (const v1::Lease& lease : holders) {
    const absl::Duration kept = now - ToTime(lease.end_time());
    if (lease.state() != v1::LEASE_STATE_ENDING || kept < kTooLong) continue;
    findings.push_back(
        {Level::kWarning, "lease", lease.id(),
         absl::StrCat("this lease of ", Quote(lease.owner()), " ended ", FormatRoughly(kept),
                      " ago, and keeps its units until its program or its driver stops"),
         absl::StrCat("End its program; or, to free the units anyway, have an admin run "
                      "'devbroker lease revoke ",
                      lease.id(), "'.")});
  }
  return findings;
}

Findings JudgeCards(const std::vector<PciCard>& cards) {
  Findings findings;
  for (const Vendor& vendor : kVendors) {
    const std::vector<PciCard> own = CardsOf(vendor, cards);
    if (own.empty()) continue;
    findings.push_back(
        KernelFault(vendor, own)
            .value_or(Finding{Level::kNote, "driver", std::string(vendor.backend),
                              absl::StrCat(Presence(vendor, own), " with a kernel driver; only a ",
                                           "daemon can tell whether ", vendor.runtime, " works")}));
  }
  if (findings.empty()) {
    findings.push_back(
        {Level::kNote, "driver", "", "sysfs shows no GPU of NVIDIA, AMD or Intel on this machine"});
  }
  return findings;
}

Finding JudgeCgroup(const absl::StatusOr<DelegatedCgroup>& cgroup) {
  if (HasReason(cgroup.status(), reason::kBadRequest)) {
    return {Level::kFault, "cgroup", "", std::string(cgroup.status().message()),
            "Correct DEVBROKER_CGROUP, or unset it."};
  }
  if (!cgroup.ok()) {
    return {Level::kNote, "cgroup", "",
            "'devbroker run' can't enforce a program's cores or limit its host memory",
            std::string(cgroup.status().message())};
  }
  if (cgroup->cpuset && cgroup->memory) {
    return {Level::kOk, "cgroup", cgroup->path, "delegated, with cpuset and memory"};
  }
  std::string lacking = cgroup->cpuset ? "memory" : "cpuset";
  if (!cgroup->cpuset && !cgroup->memory) lacking += " and memory";
  return {Level::kNote, "cgroup", cgroup->path, "delegated, but without " + lacking,
          "Delegate both controllers; with systemd, set 'Delegate=cpuset memory' on the unit, or "
          "on user@.service."};
}

}  // namespace devbroker::cli
