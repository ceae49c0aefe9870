// Runs the simulation, for DEVBROKER_MODEL_OPERATIONS operations from DEVBROKER_MODEL_SEED.

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/random_id.h"
#include "tests/model/simulation.h"

namespace devbroker::model {
namespace {

constexpr uint64_t kDefaultOperations = 200'000;
// A shorter run may well miss a rare event.
constexpr uint64_t kEnoughForEveryEvent = 20'000;

// A run that lacks any of these has not tested what it is meant to.
std::vector<std::string_view> ExpectedEvents() {
  std::vector<std::string_view> events = {"change of labels",
                                          "change of policy",
                                          "cordon",
                                          "crash",
                                          "drain",
                                          "end lost in a crash",
                                          "grant",
                                          "grant after a wait",
                                          "grant beside a claim",
                                          "grant of several parts",
                                          "jump of the wall clock",
                                          "loan",
                                          "notice of preemption",
                                          "pause",
                                          "reboot",
                                          "renewal",
                                          "renewal after a restart",
                                          "repeated request",
                                          "reprieve",
                                          "request that must be granted",
                                          "rescan",
                                          "restart that gives no second TTL",
                                          "restored lease",
                                          "slow stop",
                                          "stop",
                                          "use of an ended lease"};
  events.insert(events.end(), kEndNames.begin(), kEndNames.end());
  events.insert(events.end(), kRefusalNames.begin(), kRefusalNames.end());
  return events;
}

std::optional<uint64_t> Setting(const char* name, uint64_t otherwise) {
  const char* const text = std::getenv(name);
  if (uint64_t value = otherwise; text == nullptr || absl::SimpleAtoi(text, &value)) return value;
  std::cerr << name << " must be a whole number\n";
  return std::nullopt;
}

bool Run(const std::filesystem::path& folder, uint64_t seed, uint64_t operations) {
  Simulation simulation(folder, seed);
  const Model& model = simulation.model();
  uint64_t done = 0;
  for (; done < operations && model.violation().empty(); ++done) simulation.Step();
  if (model.violation().empty()) simulation.Finish();
  if (!model.violation().empty()) {
    for (const std::string& line : simulation.history()) std::cout << line << '\n';
    std::cout << "seed " << seed << ", operation " << done << ": the model reports "
              << model.violation() << '\n';
    return false;
  }

  for (const auto& [event, count] : model.counts()) {
    std::cout << std::setw(9) << count << "  " << event << '\n';
  }
  bool complete = true;
  for (const std::string_view event : ExpectedEvents()) {
    if (operations < kEnoughForEveryEvent || model.counts().contains(event)) continue;
    std::cout << "never happened: " << event << '\n';
    complete = false;
  }
  std::cout << "seed " << seed << ": " << done << " operations, and no violation\n";
  return complete;
}

}  // namespace
}  // namespace devbroker::model

int main() {
  using devbroker::model::Setting;
  const auto seed = Setting("DEVBROKER_MODEL_SEED", 1);
  const auto operations =
      Setting("DEVBROKER_MODEL_OPERATIONS", devbroker::model::kDefaultOperations);
  if (!seed || !operations) return 2;
  // Said first, in case the lessor stops the program.
  std::cout << "seed " << *seed << '\n' << std::flush;
  spdlog::set_level(spdlog::level::off);

  // Every commit is synced, which is quick only in memory.
  const std::filesystem::path parent =
      access("/dev/shm", W_OK) == 0 ? "/dev/shm" : std::filesystem::temp_directory_path();
  const std::filesystem::path folder = parent / devbroker::RandomId("devbroker-model");
  const bool passed = devbroker::model::Run(folder, *seed, *operations);
  std::filesystem::remove_all(folder);
  return passed ? 0 : 1;
}
