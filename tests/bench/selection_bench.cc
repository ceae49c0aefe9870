// Times one selection among 1,000 simulated devices, as the lessor makes it: the ledger's query,
// then every candidate with its terms or its reason, and a refusal's message.

#include <benchmark/benchmark.h>

#include <future>
#include <numeric>
#include <random>
#include <string>

#include "absl/strings/str_format.h"
#include "server/inventory/simulation.h"
#include "server/leases/ledger.h"
#include "server/selection/select.h"

namespace devbroker::server {
namespace {

constexpr int kDevices = 1000;
constexpr uint32_t kUnits = 66;
constexpr uint64_t kGiB = uint64_t{1} << 30;

Inventory Fleet() {
  std::string yaml = "devices:\n";
  std::mt19937_64 random(1);
  for (int i = 0; i < kDevices; ++i) {
    const char* backend = i % 4 == 0 ? "hip" : "cuda";
    absl::StrAppendFormat(
        &yaml,
        "- {id: %s-%016x%016x, backend: %s, type: gpu, name: Example GPU 80GB HBM3, vendor: %s, "
        "units: %d, memory: 80GiB, numa_node: %d, affinity_domains: {L2_cache: 6}, aspects: [fp16, "
        "atomic64, queue_profiling, usm_device_allocations, usm_host_allocations%s]}\n",
        backend, random(), i, backend, i % 4 == 0 ? "AMD" : "NVIDIA", kUnits, i % 2,
        i % 3 == 0 ? "" : ", fp64");
  }
  return {ParseSimulation(yaml, "fleet").value(), std::nullopt};
}

// Each device has from none to all of its units leased, with their share of the memory.
Ledger PartlyLeased(const Inventory& inventory) {
  Ledger ledger(inventory);
  std::mt19937 random(2);
  for (const Device& device : inventory.devices()) {
    Resources taken{hal::UnitSet(random() % (kUnits + 1))};
    std::iota(taken.units.begin(), taken.units.end(), 0);
    taken.memory = device.leasable_memory / kUnits * taken.units.size();
    ledger.Move(device, taken, Use::kFree, Use::kLeased);
  }
  return ledger;
}

// As in the daemon, the thread that reads the file is not one that selects, so the holes that the
// YAML parser leaves in its heap are not the selection's to fill.
const Inventory& TheFleet() {
  static const auto* const fleet = new Inventory(std::async(std::launch::async, Fleet).get());
  return *fleet;
}

enum class Outcome : uint8_t { kSelected, kRefused };

// `selector` is parsed each time, as it is for each request.
void Choose(benchmark::State& state, const char* selector, Part part, Outcome expected) {
  const Inventory& fleet = TheFleet();
  const Ledger ledger = PartlyLeased(fleet);
  const auto expected_free = [&](const Device& device) {
    return ledger.OfferOf(device, {Use::kBorrowed, Use::kEnding});
  };
  while (state.KeepRunning()) {
    if (selector != nullptr) part.selector = ParseSelector(selector, fleet).value();
    Selection selection = Select(part, fleet.devices(), expected_free);
    if (selection.refusal) benchmark::DoNotOptimize(RefusalMessage(selection.decision));
    if (selection.refusal.has_value() != (expected == Outcome::kRefused)) {
      state.SkipWithError("the selection had the wrong outcome");
    }
    benchmark::DoNotOptimize(selection);
  }
}

Part WithAspects() {
  return {.selector = AspectSelector{},
          .size = UnitCount{8},
          .aspects = {.required = {"fp64", "usm_host_allocations"}, .denied = {"emulated"}}};
}

Part WithCustomSelector() {
  using Test = DeviceCondition::Test;
  return {.size = UnitCount{8},
          .custom = {.conditions = {{.test = Test::kVendorContains, .text = "nvidia"},
                                    {.test = Test::kMinMemory, .number = 40 * kGiB}},
                     .weights = {{DeviceCondition{Test::kNumaNode, 1}, 100},
                                 {std::nullopt, 2, DeviceMeasure::kFreeUnit}}}};
}

void Register(const char* name, const char* selector, const Part& part, Outcome expected) {
  benchmark::RegisterBenchmark(name, Choose, selector, part, expected)
      ->Unit(benchmark::kMicrosecond);
}

void RegisterAll() {
  Register("default", "", {.size = UnitCount{8}}, Outcome::kSelected);
  Register("filter", "cuda:gpu,hip:3", {.size = UnitCount{8}}, Outcome::kSelected);
  Register("aspects", nullptr, WithAspects(), Outcome::kSelected);
  Register("custom", "", WithCustomSelector(), Outcome::kSelected);
  Register("affinity", "", {.size = ByAffinity{hal::AffinityDomain::kL2Cache}}, Outcome::kSelected);
  Register("all_refused_for_units", "", {.size = UnitCount{kUnits + 1}}, Outcome::kRefused);
  Register("all_refused_for_memory", "", {.memory = 100 * kGiB}, Outcome::kRefused);
}

}  // namespace
}  // namespace devbroker::server

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  devbroker::server::RegisterAll();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}
