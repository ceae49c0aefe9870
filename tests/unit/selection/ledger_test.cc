// The ledger, and plans over it, where a device and its parts are all visible.

#include "server/leases/ledger.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "server/leases/plan.h"
#include "tests/unit/selection/machines.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr uint64_t kGiB = uint64_t{1} << 30;

// No size divides evenly, and `a.0` has more than its units' share of the memory.
constexpr const char* kUnevenTrees = R"([
    {id: a, backend: cuda, type: gpu, units: 13, memory: 1000003, sub_devices: [
      {id: a.0, units: 6, memory: 700001, sub_devices: [{id: a.0.0}, {id: a.0.1}]},
      {id: a.1, units: 7, sub_devices: [{id: a.1.0}, {id: a.1.1}, {id: a.1.2}]}]},
    {id: b, backend: cuda, type: gpu, units: 7, memory: 999983, sub_devices: [
      {id: b.0}, {id: b.1}, {id: b.2}]}])";

TEST(Ledger, APartAndItsParentDrawOnTheSameUnitsAndMemory) {
  const auto machine = Simulate(kHalvedGpu, kEveryLevel);
  const Device& whole = *machine->Find("g");
  const Device& first = *machine->Find("g.0");
  const Device& second = *machine->Find("g.1");
  Ledger ledger(*machine);
  ledger.Move(second, {{4, 5}, kGiB}, Use::kFree, Use::kLeased);
  EXPECT_THAT(ledger.Free(whole).units, ElementsAre(0, 1, 2, 3, 6, 7));
  EXPECT_EQ(ledger.Free(whole).memory, 7 * kGiB);
  EXPECT_EQ(ledger.Free(first).memory, 4 * kGiB);

  ledger.Move(whole, {{6, 7}, 6 * kGiB}, Use::kFree, Use::kLeased);
  EXPECT_THAT(ledger.Free(second).units, IsEmpty());
  EXPECT_EQ(ledger.Free(first).memory, kGiB);
  EXPECT_FALSE(ledger.Has(first, {{0}, 2 * kGiB}, Use::kFree));
  EXPECT_FALSE(ledger.Has(second, {{0}, 1}, Use::kFree));
}

TEST(Ledger, LaterPartsSeeWhatEarlierOnesTookFromOverlappingDevices) {
  const auto machine = Simulate(kHalvedGpu, kEveryLevel);
  const Ledger ledger(*machine);
  const std::vector<Part> fitting = {{IdSelector{"g.0"}}, {IdSelector{"g"}, Share{1, 2}}};
  EXPECT_THAT(MakePlan(fitting, ledger).placements.at(1).resources.units, ElementsAre(4, 5, 6, 7));
  const std::vector<Part> clashing = {{IdSelector{"g"}, UnitCount{1}, 7 * kGiB},
                                      {IdSelector{"g.1"}}};
  const Plan plan = MakePlan(clashing, ledger);
  EXPECT_EQ(plan.refusal.value().name, "NO_DEVICE");
  EXPECT_EQ(plan.refusing_decision.candidates.at(2).reason,
            "needs 4 GiB of memory, has 1 GiB free");
}

struct Holding {
  const Device* device;
  Resources resources;
  Use use;
};

// Works out what is free from the holdings alone.
Resources ModelFree(const Device& device, const std::vector<Holding>& holdings) {
  Resources free = AllOf(device);
  for (const Device* level = &device; level != nullptr; level = level->parent) {
    int64_t left = level->leasable_memory;
    for (const Holding& holding : holdings) {
      if (!holding.device->id.starts_with(level->id)) continue;
      left -= holding.resources.memory;
      for (const uint32_t unit : holding.resources.units) std::erase(free.units, unit);
    }
    EXPECT_GE(left, 0) << level->id << " is overbooked";
    free.memory = std::min<uint64_t>(free.memory, left);
  }
  return free;
}

void ExpectAgreement(const Inventory& machine, const Ledger& ledger,
                     const std::vector<Holding>& holdings) {
  std::vector<Holding> lasting = holdings;
  std::erase_if(lasting, [](const Holding& holding) { return holding.use != Use::kLeased; });
  std::vector<Holding> loans = holdings;
  std::erase_if(loans, [](const Holding& holding) { return holding.use != Use::kBorrowed; });
  const Ledger settled = ledger.Freeing({Use::kEnding, Use::kBorrowed});
  const auto expect_same = [](const Resources& actual, const Resources& expected) {
    EXPECT_EQ(actual.units, expected.units);
    EXPECT_EQ(actual.memory, expected.memory);
  };
  for (const Device& device : machine.all()) {
    SCOPED_TRACE(device.id);
    expect_same(ledger.Free(device), ModelFree(device, holdings));
    expect_same(ledger.Free(device, {Use::kEnding, Use::kBorrowed}), ModelFree(device, lasting));
    expect_same(settled.Free(device), ModelFree(device, lasting));
    EXPECT_EQ(ledger.IsLent(device), ModelFree(device, loans).units != device.unit_ids);
  }
}

// With `budgets`, parts name their memory. Without, a part must fit whenever its units do.
void RunRandomTraffic(uint32_t seed, bool budgets) {
  const auto machine = Simulate(kUnevenTrees, kEveryLevel);
  Ledger ledger(*machine);
  std::vector<Holding> holdings;
  std::mt19937 random(seed);
  int grants = 0;
  for (int step = 0; step < 2000 && !testing::Test::HasFailure(); ++step) {
    if (!holdings.empty() && random() % 3 == 0) {
      const auto holding = holdings.begin() + random() % holdings.size();
      const Use next = holding->use == Use::kLeased && random() % 2 ? Use::kEnding : Use::kFree;
      ledger.Move(*holding->device, holding->resources, std::exchange(holding->use, next), next);
      if (next == Use::kFree) holdings.erase(holding);
    } else {
      const Device& device = machine->devices()[random() % machine->devices().size()];
      const uint32_t units = 1 + random() % device.units();
      Part part{IdSelector{device.id}, Share{units, device.units()}};
      if (budgets) part.memory = 1 + random() % device.leasable_memory;
      const Resources free = ModelFree(device, holdings);
      const Plan plan = MakePlan({&part, 1}, ledger);
      ASSERT_EQ(!plan.refusal,
                units <= free.units.size() && part.memory.value_or(0) <= free.memory);
      if (plan.refusal) continue;
      const Resources& taken = plan.placements.at(0).resources;
      ASSERT_EQ(taken.units.size(), units);
      ASSERT_TRUE(std::ranges::includes(free.units, taken.units));
      holdings.push_back({&device, taken, random() % 4 == 0 ? Use::kBorrowed : Use::kLeased});
      ledger.Move(device, taken, Use::kFree, holdings.back().use);
      ++grants;
    }
    ExpectAgreement(*machine, ledger, holdings);
  }
  EXPECT_GT(grants, 200);
}

TEST(Ledger, RandomTrafficNeverOverbooksAUnitOrAnAncestorsMemory) { RunRandomTraffic(1, true); }

TEST(Ledger, SharesOfADeviceAndOfItsPartsFitWheneverTheirUnitsDo) { RunRandomTraffic(2, false); }

}  // namespace
}  // namespace devbroker::server
