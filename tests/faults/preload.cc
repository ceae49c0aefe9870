// Puts a program that names this library in LD_PRELOAD on a FaultyDisk. faulty_disk.py steers it,
// through the file that FAULTY_DISK_CONTROL names. That holds "stall", or the name of a fault.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "tests/faults/faulty_disk.h"

namespace devbroker::faults {
namespace {

// In the order of Fault.
constexpr std::array kFaultNames = {"none",       "full",      "no_room",     "write_error",
                                    "sync_error", "sync_loss", "sync_ignored"};
// How long a sync takes at least, so that kills often fall inside one.
constexpr std::chrono::milliseconds kSyncTime(2);

std::string Command(const std::string& control) {
  std::string word;
  std::ifstream(control) >> word;
  return word;
}

Fault FaultNamed(const std::string& name) {
  const auto* const found = std::find(kFaultNames.begin(), kFaultNames.end(), name);
  return found == kFaultNames.end() ? Fault::kNone
                                    : static_cast<Fault>(found - kFaultNames.begin());
}

// The marker beside the control file says whether a sync is under way, and whether it is stalled.
void Linger(const std::string& control) {
  const std::string marker = control + ".sync";
  std::ofstream(marker) << "syncing";
  std::this_thread::sleep_for(kSyncTime);
  if (Command(control) == "stall") std::ofstream(marker) << "stalled";
  while (Command(control) == "stall") std::this_thread::sleep_for(kSyncTime);
  std::remove(marker.c_str());
}

[[gnu::constructor]] void Install() {
  const char* const variable = std::getenv("FAULTY_DISK_CONTROL");
  const char* const seed = std::getenv("FAULTY_DISK_SEED");
  if (variable == nullptr || seed == nullptr) return;
  const std::string control = variable;
  // It is never destroyed, since threads may use it until the process ends.
  [[maybe_unused]] static const FaultyDisk* const disk =
      new FaultyDisk({.fault = [control](std::string_view) { return FaultNamed(Command(control)); },
                      .halfway = [control] { Linger(control); }},
                     std::strtoul(seed, nullptr, 10));
  unsetenv("LD_PRELOAD");  // The drivers run without it.
}

}  // namespace
}  // namespace devbroker::faults
