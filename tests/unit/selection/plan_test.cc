// Plans of several parts, claims and preemptions, and what bars a device in the ledger.

#include "server/leases/plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/selection/machines.h"
#include "tests/unit/server/fixtures.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> DevicesOf(const std::vector<Part>& parts, const Ledger& ledger) {
  std::vector<std::string> ids;
  for (const Placement& placed : MakePlan(parts, ledger).placements)
    ids.push_back(placed.device->id);
  return ids;
}

std::vector<std::string> Barred(const Ledger& ledger, bool even_if_closed = false) {
  std::vector<std::string> ids;
  for (const Device& device : ledger.visible()) {
    if (!ledger.OfferOf(device, {}, even_if_closed).bar.empty()) ids.push_back(device.id);
  }
  return ids;
}

// A GPU on NUMA node 1 with exclusive compute, and a CPU with two cores on each of two nodes.
std::unique_ptr<Inventory> TwoNodes() {
  hal::DeviceInfo gpu{.hardware_id = "a",
                      .type = hal::DeviceType::kGpu,
                      .memory_bytes = kGiB,
                      .numa_node = 1,
                      .units = std::vector<hal::UnitInfo>(2),
                      .compute_enforcement = hal::Enforcement::kExclusive};
  hal::DeviceInfo cpu{.hardware_id = "host", .memory_bytes = kGiB};
  for (const uint32_t node : {0, 0, 1, 1}) {
    cpu.units.push_back({.domains = {{hal::AffinityDomain::kNuma, node}}});
  }
  return MachineOf({}, {{.backend = "cuda", .state = DriverState::kAvailable, .devices = {gpu}},
                        {.backend = "cpu", .state = DriverState::kAvailable, .devices = {cpu}}});
}

TEST(Plan, DistinctPartsShareNoHardware) {
  const auto machine = MachineOf({{"cuda", "a"}, {"opencl", "a"}, {"opencl", "b"}});
  const Ledger ledger(*machine);
  const Part any{.size = UnitCount{1}};
  const Part distinct{.size = UnitCount{1}, .distinct_device = true};
  EXPECT_THAT(DevicesOf({any, any}, ledger), ElementsAre("cuda-a", "cuda-a"));
  EXPECT_THAT(DevicesOf({any, distinct}, ledger), ElementsAre("cuda-a", "opencl-b"));
  EXPECT_EQ(MakePlan(std::vector(3, distinct), ledger).refusal.value().name, "NO_DEVICE");
}

TEST(Plan, APartIsNearAnEarlierOneIfItCanBe) {
  const auto machine = TwoNodes();
  Ledger ledger(*machine);
  const std::vector<Part> parts = {
      {hal::DeviceType::kGpu},
      {.selector = hal::DeviceType::kCpu, .size = UnitCount{2}, .near_part = 0}};
  EXPECT_THAT(MakePlan(parts, ledger).placements.at(1).resources.units, ElementsAre(2, 3));
  ledger.Move(*machine->Find("cpu-host"), {{3}}, Use::kFree, Use::kLeased);
  EXPECT_THAT(MakePlan(parts, ledger).placements.at(1).resources.units, ElementsAre(0, 1));
}

TEST(Plan, AMinimumIsolationThatNoDeviceHasIsRefusedForGood) {
  const auto machine = TwoNodes();
  const Ledger ledger(*machine);
  Part part{.minimum_isolation = {hal::Enforcement::kExclusive, hal::Enforcement::kLimited}};
  EXPECT_THAT(DevicesOf({part}, ledger), ElementsAre("cuda-a"));
  part.minimum_isolation.memory = hal::Enforcement::kExclusive;
  const Plan plan = MakePlan({&part, 1}, ledger);
  EXPECT_EQ(plan.refusal.value().name, "NO_DEVICE");
  const std::string message = RefusalMessage(plan.refusing_decision);
  EXPECT_THAT(message, HasSubstr("cuda-a: needs exclusive memory isolation, has limited"));
  EXPECT_THAT(message, HasSubstr("cpu-host: needs exclusive compute isolation, has advisory"));
}

TEST(Plan, AnotherDriversEndingLeaseIsAwaited) {
  const auto machine = MachineOf({{"cuda", "a"}, {"opencl", "a"}});
  Ledger ledger(*machine);
  ledger.Move(*machine->Find("opencl-a"), {{0}}, Use::kFree, Use::kEnding);
  const Part part{IdSelector{"cuda-a"}};
  EXPECT_EQ(MakePlan({&part, 1}, ledger).refusal.value().name, "DEVICES_BUSY");
  EXPECT_THAT(MakePlan({&part, 1}, ledger, {Use::kEnding}).awaited,
              ElementsAre(machine->Find("cuda-a")));
}

TEST(Claim, ReachesEveryViewOfItsHardwareAndNoOtherType) {
  const auto machine = MachineOf(
      {{"cuda", "a"}, {"cuda", "b"}, {"native_cpu", "c", hal::DeviceType::kCpu}, {"opencl", "b"}});
  Ledger ledger(*machine);
  ledger.Move(*machine->Find("cuda-a"), {{0, 1, 2}}, Use::kFree, Use::kLeased);
  ledger.Move(*machine->Find("cuda-b"), {{0}}, Use::kFree, Use::kLeased);
  const Part whole;
  StakeClaim({&whole, 1}, Reach::kNearestDevice, "claimed", ledger);
  EXPECT_THAT(Barred(ledger), ElementsAre("cuda-b", "opencl-b"));
  ledger.LiftBars();
  StakeClaim({&whole, 1}, Reach::kEveryDevice, "claimed", ledger);
  EXPECT_THAT(Barred(ledger), ElementsAre("cuda-a", "cuda-b", "opencl-b"));
}

TEST(Preemption, SparesEveryTenantThatItCanAndGivesUpIfAllAreNotEnough) {
  const auto machine = MachineOf({{"cuda", "a"}});
  const Device* device = machine->Find("cuda-a");
  Ledger ledger(*machine);
  ledger.Move(*device, {{7}}, Use::kFree, Use::kLeased);
  const std::vector<Resources> held = {{{0}}, {{1, 2, 3, 4}}, {{5}}, {{6}}};
  std::vector<Tenant> tenants;
  for (const Resources& resources : held) {
    ledger.Move(*device, resources, Use::kFree, Use::kLeased);
    tenants.push_back({{device, &resources}});
  }
  const auto plan_for = [&](uint32_t units) {
    const Part part{.size = UnitCount{units}};
    return PlanPreemption({&part, 1}, tenants, ledger);
  };
  EXPECT_THAT(plan_for(2).value().victims, ElementsAre(2, 3));
  EXPECT_THAT(plan_for(3).value().victims, ElementsAre(1));
  EXPECT_FALSE(plan_for(8));
}

TEST(Closure, BarsWhatOverlapsItAndOnlyAnAdminOverlooksIt) {
  const auto machine = Simulate(kHalvedGpu, kEveryLevel);
  Ledger ledger(*machine);
  ledger.Close(*machine->Find("g.0"), "cordoned", /*whole_hardware=*/false);
  EXPECT_THAT(Barred(ledger), ElementsAre("g", "g.0"));
  ledger.Withhold(*machine->Find("g.1"), "claimed");
  EXPECT_THAT(Barred(ledger, /*even_if_closed=*/true), ElementsAre("g", "g.1"));
}

TEST(Closure, ReachesAnotherDriversViewOnlyIfItIsForTheWholeHardware) {
  const auto machine = MachineOf({{"cuda", "a"}, {"opencl", "a"}});
  Ledger ledger(*machine);
  ledger.Close(*machine->Find("cuda-a"), "quarantined", /*whole_hardware=*/false);
  EXPECT_THAT(Barred(ledger), ElementsAre("cuda-a"));
  ledger.Close(*machine->Find("cuda-a"), "cordoned", /*whole_hardware=*/true);
  EXPECT_THAT(Barred(ledger), ElementsAre("cuda-a", "opencl-a"));
}

}  // namespace
}  // namespace devbroker::server
