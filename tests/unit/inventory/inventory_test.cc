#include "server/inventory/inventory.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tests/unit/inventory/machines.h"

namespace devbroker::server {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kGiB = uint64_t{1} << 30;

static_assert(!std::is_copy_constructible_v<Inventory>);

// Eight cores that alternate between the nodes 0 and 2. The last has one thread, the others two.
// On node 0, each pair of cores has an L3 cache; node 2 has one for all.
DriverListing TwoSockets() {
  hal::DeviceInfo info{.hardware_id = "host", .memory_bytes = 64 * kGiB, .compute_units = 15};
  for (uint32_t core = 0; core < 8; ++core) {
    info.units.push_back({.cpus = core < 7 ? std::vector{core, core + 8} : std::vector{core},
                          .domains = {{hal::AffinityDomain::kNuma, core % 2 * 2},
                                      {hal::AffinityDomain::kL3Cache, core % 2 ? 9 : core / 4}}});
  }
  return {.backend = "native_cpu", .state = DriverState::kAvailable, .devices = {info}};
}

DriverListing OneGpu(const std::string& backend) {
  const hal::DeviceInfo info{.hardware_id = "a",
                             .type = hal::DeviceType::kGpu,
                             .memory_bytes = 16 * kGiB,
                             .units = std::vector<hal::UnitInfo>(4)};
  return {.backend = backend, .state = DriverState::kAvailable, .devices = {info}};
}

Inventory Machine(const std::string& allow) {
  std::vector<DriverListing> drivers = {OneGpu("opencl"), OneGpu("tpu"), TwoSockets()};
  const AllowList list = ParseAllowList(allow, BackendWords(drivers)).value();
  return {std::move(drivers), std::nullopt, list};
}

TEST(InventoryTest, VisibleDevicesComeFirstAndHiddenOnesAreFound) {
  const Inventory inventory = Machine("tpu:*;native_cpu:0.0.1,0.1");
  EXPECT_THAT(IdsOf(inventory.devices()),
              ElementsAre("native_cpu-host.0.1", "native_cpu-host.1", "tpu-a"));
  EXPECT_THAT(IdsOf(inventory.all().subspan(3)), ElementsAre("native_cpu-host", "native_cpu-host.0",
                                                             "native_cpu-host.0.0", "opencl-a"));
  for (const Device& device : inventory.all()) {
    EXPECT_EQ(&inventory.all()[device.index], &device);
    EXPECT_EQ(inventory.Find(device.id), &device);
  }
  EXPECT_EQ(inventory.Find("TPU-A"), &inventory.devices()[2]);
  EXPECT_EQ(inventory.Find("native_cpu-host.1.0"), nullptr);
  EXPECT_THAT(inventory.backend_words(), Contains("tpu"));
}

TEST(InventoryTest, APartHasItsShareOfItsRoot) {
  Inventory first = Machine("native_cpu:0.0.1,0.1");
  const Inventory inventory = std::move(first);
  const Device& root = *inventory.Find("native_cpu-host");
  EXPECT_EQ(root.leasable_memory, 56 * kGiB);
  EXPECT_EQ(root.info.units.size(), 8);
  EXPECT_EQ(root.info.numa_node, std::nullopt);

  const Device& socket = inventory.devices()[1];
  EXPECT_EQ(socket.parent, &root);
  EXPECT_THAT(socket.unit_ids, ElementsAre(1, 3, 5, 7));
  EXPECT_EQ(socket.info.numa_node, 2);
  EXPECT_EQ(socket.info.compute_units, 7);
  EXPECT_EQ(socket.info.memory_bytes, 32 * kGiB);
  EXPECT_EQ(socket.leasable_memory, 28 * kGiB);

  const Device& cache = inventory.devices()[0];
  EXPECT_EQ(cache.parent, inventory.Find("native_cpu-host.0"));
  EXPECT_EQ(&cache.root(), &root);
  EXPECT_THAT(cache.unit_ids, ElementsAre(4, 6));
  EXPECT_EQ(cache.info.numa_node, 0);
  EXPECT_EQ(cache.leasable_memory, 14 * kGiB);
  EXPECT_EQ(cache.info.hardware_id, "host");
  EXPECT_FALSE(cache.simulated());
  EXPECT_EQ(cache.driver, root.driver);
  EXPECT_NE(cache.driver, inventory.Find("tpu-a")->driver);
}

TEST(InventoryTest, ADeviceIsGoneOnlyIfItsDriverAnsweredWithoutIt) {
  const Inventory inventory(
      {OneGpu("tpu"),
       {.backend = "crashed", .state = DriverState::kFailed},
       {.backend = "no_library", .state = DriverState::kAbsent},
       {.backend = "no_device", .state = DriverState::kAbsent, .answered = true},
       {.backend = "unsure",
        .state = DriverState::kAvailable,
        .unreadable = {"?"},
        .answered = true}},
      0);
  for (const char* id : {"crashed-a", "no_library-a", "no_program-a.1", "unsure-a"}) {
    EXPECT_TRUE(inventory.MayBeHidden(id)) << id;
  }
  for (const char* id : {"tpu-b", "tpu-a.7", "no_device-a", "gpu0"}) {
    EXPECT_FALSE(inventory.MayBeHidden(id)) << id;
  }
  EXPECT_FALSE(Simulate("devices: []").MayBeHidden("cuda-a"));
}

TEST(InventoryTest, ADeviceKeepsItsDriverThroughRescansEvenAfterAnAbsence) {
  const Inventory first({OneGpu("tpu"), TwoSockets()}, 0);
  const Inventory second({TwoSockets()}, 0, {}, &first);
  const Inventory third({OneGpu("tpu"), OneGpu("opencl")}, 0, {}, &second);
  EXPECT_EQ(second.Find("native_cpu-host.1")->driver, first.Find("native_cpu-host")->driver);
  EXPECT_EQ(third.Find("tpu-a")->driver, first.Find("tpu-a")->driver);
  EXPECT_NE(third.Find("opencl-a")->driver, first.Find("tpu-a")->driver);
}

TEST(InventoryTest, AnyDifferenceTellsTwoApart) {
  const Inventory inventory({OneGpu("tpu"), TwoSockets()}, 0);
  EXPECT_TRUE(inventory.SameAs(Inventory({TwoSockets(), OneGpu("tpu")}, 0)));
  EXPECT_FALSE(inventory.SameAs(Inventory({TwoSockets()}, 0)));
  EXPECT_FALSE(inventory.SameAs(Inventory({OneGpu("tpu"), TwoSockets()}, kGiB)));
  EXPECT_FALSE(inventory.SameAs(Inventory({OneGpu("tpu"), TwoSockets(), {.backend = "hip"}}, 0)));
  DriverListing rewired = TwoSockets();
  rewired.devices[0].units[7].cpus = {15};
  EXPECT_FALSE(inventory.SameAs(Inventory({OneGpu("tpu"), rewired}, 0)));
}

TEST(InventoryTest, ASimulationHasNoDriverAndSaysSo) {
  const Inventory inventory = Simulate(R"(
- {id: z, backend: opencl, type: cpu, affinity_domains: {numa: 2}}
- {id: Gpu_A, backend: cdua, type: gpu}
- {id: b, backend: opencl, type: gpu})");
  EXPECT_TRUE(inventory.simulated());
  EXPECT_THAT(IdsOf(inventory.devices()), ElementsAre("z", "Gpu_A", "b"));
  EXPECT_EQ(inventory.Find("gpu_a"), &inventory.devices()[1]);
  for (const Device& device : inventory.all()) EXPECT_TRUE(device.simulated());
  ASSERT_EQ(inventory.drivers().size(), 2);
  EXPECT_EQ(inventory.drivers()[1].backend, "cdua");
  EXPECT_EQ(inventory.drivers()[1].reason, "simulated");
  EXPECT_THAT(inventory.warnings(), ElementsAre(HasSubstr("did you mean 'cuda'?")));
  inventory.StopDrivers();
}

}  // namespace
}  // namespace devbroker::server
