#include "server/inventory/simulation.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "server/inventory/split.h"
#include "tests/unit/inventory/machines.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Numbers = std::vector<uint64_t>;

constexpr uint64_t kGiB = uint64_t{1} << 30;

// A file of one device, `g`, with further `fields`.
std::string Gpu(const std::string& fields) {
  return absl::StrCat("devices:\n- {id: g, backend: cuda, type: gpu, ", fields, "}\n");
}

std::string Refusal(const std::string& yaml) {
  const absl::Status status = ParseSimulation(yaml, "machine.yaml").status();
  EXPECT_TRUE(HasReason(status, reason::kBadRequest)) << yaml.substr(0, 300);
  return std::string(status.message());
}

// Each device's sub-devices are what a holder gets from `next_partitionable`, and fit in it.
void ExpectSound(const DeviceTree& device, Topology topology, size_t levels = kSubDeviceLevels) {
  EXPECT_FALSE(device.unit_ids.empty());
  if (levels == 0) return;
  std::vector<hal::UnitSet> children;
  uint64_t memory = 0;
  for (const DeviceTree& child : device.sub_devices) {
    children.push_back(child.unit_ids);
    memory += child.info.memory_bytes;
    ExpectSound(child, topology, levels - 1);
  }
  EXPECT_EQ(children, AffinityGroups(topology, device.unit_ids, ByAffinity{})) << device.id;
  EXPECT_LE(memory, device.info.memory_bytes) << device.id;
}

// Of every device, parents first.
Numbers UnitsOf(const std::string& yaml) {
  const Inventory inventory = Simulate(yaml);
  Numbers units;
  for (const Device& device : inventory.all()) units.push_back(device.units());
  return units;
}

Numbers GibibytesOf(const std::string& yaml) {
  const Inventory inventory = Simulate(yaml);
  Numbers memory;
  for (const Device& device : inventory.all()) memory.push_back(device.info.memory_bytes / kGiB);
  return memory;
}

TEST(SimulationTest, ARootMayNameItsHardwareAndItsIsolation) {
  const Inventory inventory = Simulate(R"(
- {id: a, backend: cuda, type: gpu, isolation: Exclusive, sub_devices: [{}, {}]}
- {id: b, backend: opencl, type: gpu, hardware_id: a})");
  EXPECT_EQ(inventory.Find("a")->info.hardware_id, "a");
  EXPECT_EQ(inventory.Find("b")->info.hardware_id, "a");
  EXPECT_EQ(inventory.Find("a.1")->isolation.compute, hal::Enforcement::kExclusive);
  EXPECT_EQ(inventory.Find("b")->isolation.compute, hal::Enforcement::kAdvisory);
  EXPECT_THAT(Refusal(Gpu("isolation: limted")), HasSubstr("did you mean 'limited'?"));
  EXPECT_THAT(Refusal(Gpu("hardware_id: ''")), HasSubstr("empty"));
  EXPECT_THAT(Refusal(Gpu("sub_devices: [{hardware_id: x}, {}]")), HasSubstr("on the root"));
}

TEST(SimulationTest, OnlyIdBackendAndTypeAreNeeded) {
  const Inventory inventory = Simulate("devices: [{id: a, backend: OpenCL, type: FPGA, name: }]");
  ASSERT_THAT(IdsOf(inventory.all()), ElementsAre("a"));
  const Device& device = inventory.all()[0];
  EXPECT_EQ(device.backend, "opencl");
  EXPECT_EQ(device.units(), 8);
  EXPECT_EQ(device.info.memory_bytes, 16 * kGiB);
  EXPECT_EQ(device.info.name, "Simulated accelerator");
  EXPECT_THAT(device.info.aspects, ElementsAre("accelerator"));
  EXPECT_TRUE(device.info.has_kernels);
}

TEST(SimulationTest, ReadsJson) {
  const Inventory inventory = Simulate(R"({"devices":[{"id":"a","backend":"hip","type":"gpu",
	"name":"Caf\u00e9","vendor":"\ud83d\ude00\\ud83d\\ude00","platform":"P","aspects":["fp64","gpu"],"has_kernels":false,
	"units":3,"memory":1073741824,"numa_node":null,"sub_devices":[]}]})");
  ASSERT_EQ(inventory.all().size(), 1);
  const hal::DeviceInfo& info = inventory.all()[0].info;
  EXPECT_EQ(info.name + info.vendor + info.platform, "Café😀\\ud83d\\ude00P");
  EXPECT_THAT(info.aspects, ElementsAre("fp64", "gpu"));
  EXPECT_FALSE(info.has_kernels);
  EXPECT_EQ(info.units.size(), 3);
  EXPECT_EQ(info.memory_bytes, kGiB);
  EXPECT_EQ(info.numa_node, std::nullopt);
}

TEST(SimulationTest, AnEmptyInventoryIsNoError) {
  for (const char* yaml : {"devices:", "devices: []", "{}", "[]"}) {
    EXPECT_THAT(Simulate(yaml).all(), IsEmpty()) << yaml;
  }
}

TEST(SimulationTest, WindowsAndOldLineEndsAreRead) {
  const std::string yaml = "# A GPU\ndevices:\n- id: g\n  backend: cuda\n  type: gpu\n  units: 3\n";
  EXPECT_THAT(UnitsOf("\xef\xbb\xbf" + absl::StrReplaceAll(yaml, {{"\n", "\r\n"}})),
              ElementsAre(3));
  EXPECT_THAT(UnitsOf(absl::StrReplaceAll(yaml, {{"\n", "\r"}})), ElementsAre(3));
}

TEST(SimulationTest, ASubDeviceInheritsWhatItOmits) {
  const Inventory inventory =
      Simulate(Gpu("name: N, numa_node: 1, aspects: [fp16], has_kernels: no, sub_devices: "
                   "[{}, {id: other, aspects: [fp64], has_kernels: yes, numa_node: 0}]"),
               "cuda:0.*");
  ASSERT_THAT(IdsOf(inventory.devices()), ElementsAre("g.0", "other"));
  const hal::DeviceInfo& plain = inventory.devices()[0].info;
  const hal::DeviceInfo& other = inventory.devices()[1].info;
  EXPECT_THAT(plain.aspects, ElementsAre("gpu", "fp16"));
  EXPECT_THAT(other.aspects, ElementsAre("gpu", "fp64"));
  EXPECT_FALSE(plain.has_kernels);
  EXPECT_TRUE(other.has_kernels);
  EXPECT_EQ(plain.numa_node, 1);
  EXPECT_EQ(other.numa_node, 0);
  EXPECT_EQ(other.name, "N");
}

TEST(SimulationTest, UnitsAreSummedOrShared) {
  EXPECT_THAT(UnitsOf(Gpu("sub_devices: [{units: 2}, {units: 5}]")), ElementsAre(7, 2, 5));
  EXPECT_THAT(UnitsOf(Gpu("sub_devices: [{units: 2}, {}]")), ElementsAre(10, 2, 8));
  EXPECT_THAT(UnitsOf(Gpu("units: 8, sub_devices: [{}, {}, {}]")), ElementsAre(8, 3, 3, 2));
  EXPECT_THAT(UnitsOf(Gpu("units: 9, sub_devices: [{units: 2}, {}]")), ElementsAre(9, 2, 7));
  EXPECT_THAT(UnitsOf(Gpu("units: 9, sub_devices: [{units: 2}, {units: 2}]")),
              ElementsAre(9, 2, 2));
  EXPECT_THAT(UnitsOf(Gpu("sub_devices: [{sub_devices: [{}, {}]}, {}]")),
              ElementsAre(24, 16, 8, 8, 8));
  EXPECT_THAT(UnitsOf(Gpu("affinity_domains: {L3_cache: [4, 4, 8]}")), ElementsAre(16, 4, 4, 8));
  EXPECT_THAT(UnitsOf(Gpu("affinity_domains: {numa: 3}")), ElementsAre(9, 3, 3, 3));
}

TEST(SimulationTest, MemoryIsSummedOrSharedByUnits) {
  EXPECT_THAT(GibibytesOf(Gpu("sub_devices: [{memory: 1G}, {memory: 2G}]")), ElementsAre(3, 1, 2));
  EXPECT_THAT(GibibytesOf(Gpu("memory: 8G, sub_devices: [{units: 1}, {units: 3}]")),
              ElementsAre(8, 2, 6));
  EXPECT_THAT(GibibytesOf(Gpu("memory: 8G, sub_devices: [{memory: 7G}, {}]")),
              ElementsAre(8, 7, 1));
  EXPECT_THAT(GibibytesOf(Gpu("sub_devices: [{memory: 99G}, {}]")), ElementsAre(115, 99, 16));
}

TEST(SimulationTest, DomainsGiveSubDevicesAsOnARealCpu) {
  const Inventory inventory = Simulate(R"(
- {id: c, backend: native_cpu, type: cpu, units: 16, affinity_domains: {NUMA: 2, l3_cache: [4, 4, 8]}}
- {id: d, backend: opencl, type: cpu, numa_node: 3, sub_devices: [{}, {}]})",
                                       "*:*.*,*.*.*");
  ASSERT_THAT(IdsOf(inventory.devices()),
              ElementsAre("c.0", "c.1", "c.0.0", "c.0.1", "d.0", "d.1"));
  EXPECT_THAT(inventory.Find("c.0.1")->unit_ids, ElementsAre(4, 5, 6, 7));
  EXPECT_EQ(inventory.Find("c")->info.numa_node, std::nullopt);
  EXPECT_EQ(inventory.Find("c.1")->info.numa_node, 1);
  EXPECT_EQ(inventory.Find("d.1")->info.numa_node, 3);
}

TEST(SimulationTest, OwnKeysOverrideMergedOnes) {
  EXPECT_THAT(UnitsOf(R"(
- &a {id: a, backend: cuda, type: gpu, units: 2}
- &b {units: 3, <<: *a, id: b}
- {<<: [*b, *a], id: c})"),
              ElementsAre(2, 3, 3));
}

TEST(SimulationTest, RefusalsNameTheLineAndTheFix) {
  const std::string next = "- {backend: hip, type: gpu, ";
  const std::vector<std::vector<std::string>> cases = {
      {"device: []", "line 1", "did you mean 'devices'?"},
      {"devices: []\ndevices: []", "line 2", "twice"},
      {"devices: []\n---\ndevices: []", "line 3", "second document"},
      {"devices: {id: g}", "expected a list"},
      {"devices: [g]", "expected `key: value`"},
      {"devices: [", "not YAML"},
      {"", "the file is empty"},
      {"devices:\n  - id: g\n\ttype: gpu\n", "line 3 is indented with a tab"},
      {"devices:\n  - &g\n    id:\u00a0g\n    type: gpu\n", "line 3 has a no-break space"},
      {"```yaml\ndevices: []\n```\n", "line 1 is a Markdown fence"},
      {"// Ours\n{\n  \"devices\": []\n}\n", "comments start with #"},
      {"{\"devices\": []},", "not YAML"},
      {"devices: [{backend: cuda, type: gpu}]", "needs an id"},
      {"devices: [{id: g, type: gpu}]", "needs a backend"},
      {"devices: [{id: g, backend: cuda}]", "needs a type"},
      {"devices: [{id: g, backend: level-zero}]", "did you mean 'level_zero'?"},
      {"devices: [{id: g, backend: gpu}]", "can't be a backend's name"},
      {"devices: [{id: g, type: gpus}]", "did you mean 'gpu'?"},
      {Gpu("\n  memroy: 1G"), "machine.yaml, line 3", "did you mean 'memory'?"},
      {Gpu("units: 1, Units: 2"), "line 2", "'Units' is given twice"},
      {Gpu("aspects: [fp16,\n  fp46]"), "line 3", "'fp46' is not an aspect; did you mean"},
      {Gpu("aspects: 'fp16, fp64'"), "write a list"},
      {Gpu("has_kernels: perhaps"), "neither true nor false"},
      {Gpu("units: 0"), "from 1 to 4096"},
      {Gpu("units: 1.5"), "from 1 to 4096"},
      {Gpu("memory: lots"), "'lots' is not a size"},
      {Gpu("memory: 1PiB"), "over 256 TiB"},
      {Gpu("name: \"a\\e[2J\""), "a\\x1b[2J", "control character"},
      {Gpu("name: [a]"), "one plain value"},
      {Gpu("") + next + "id: G}", "line 3", "'G' is taken by the device on line 2"},
      {Gpu("affinity_domains: {numa: 2}") + next + "id: g.1}", "line 3", "taken"},
      {Gpu("") + next + "id: 'hip:0'}", "'hip>>:<<0'"},
      {Gpu("") + next + "id: 'a,b'}", "'a>>,<<b'"},
      {Gpu("") + next + "id: a b}", "'a>> <<b'"},
      {Gpu("") + next + "id: ''}", "empty"},
      {Gpu("") + next + "id: Default}", "would read as a selector"},
      {Gpu("") + next + "id: fpga}", "such as 'fpga0'"},
      {Gpu("") + next + "id: 7}", "such as 'device7'"},
      {Gpu("") + next + "id: opencl}", "would read as a selector"},
      {Gpu("sub_devices: [{id: tpu}, {}]") + "- {id: t, backend: tpu, type: gpu}", "selector"},
      {Gpu("affinity_domains: {L3: 2}"), "'L3' is not a key", "L3_cache"},
      {Gpu("units: 8, affinity_domains: {numa: 3}"), "can't make 3 equal groups"},
      {Gpu("units: 8, affinity_domains: {numa: [4, 5]}"), "add up to 9 units"},
      {Gpu("affinity_domains: {numa: []}"), "empty"},
      {Gpu("affinity_domains: {numa: 2}, sub_devices: [{}, {}, {}]"), "yield 2 sub-devices"},
      {Gpu("units: 8, affinity_domains: {numa: 2}, sub_devices: [{units: 3}, {}]"), "of 4, 4"},
      {Gpu("affinity_domains: {L1_cache: 1}, sub_devices: [{}, {}]"), "no affinity domain is left"},
      {Gpu("sub_devices: [{}]"), "two or more"},
      {Gpu("sub_devices: [{type: cpu}, {}]"), "its parent's backend and type"},
      {Gpu("sub_devices: [{affinity_domains: {numa: 2}}, {}]"), "on the root"},
      {Gpu("units: 4, sub_devices: [{units: 4}, {}]"), "need 5 units"},
      {Gpu("memory: 1G, sub_devices: [{memory: 2G}, {}]"), "2 GiB of memory"},
      {"- {id: c, backend: hip, type: cpu, numa_node: 0, affinity_domains: {numa: 2}}", "leave it"},
  };
  for (const std::vector<std::string>& words : cases) {
    const std::string message = Refusal(words[0]);
    EXPECT_THAT(message, testing::StartsWith("machine.yaml, line "));
    for (size_t i = 1; i < words.size(); ++i) EXPECT_THAT(message, HasSubstr(words[i])) << words[0];
  }
}

std::string Repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += absl::StrReplaceAll(text, {{"#", absl::StrCat(i)}});
  return result;
}

TEST(SimulationTest, ThousandsOfDevicesAreRead) {
  const Inventory inventory = Simulate(Repeated("- {id: g#, backend: cuda, type: gpu}\n", 4000));
  ASSERT_EQ(inventory.devices().size(), 4000);
  EXPECT_EQ(inventory.Find("g3999"), &inventory.devices().back());
}

TEST(SimulationTest, ASmallFileCannotDescribeAHugeMachine) {
  EXPECT_THAT(Refusal("- &a {id: a, sub_devices: [*a, *a]}"), HasSubstr("two levels deep"));
  EXPECT_THAT(Refusal("- &a {<<: [*a, *a]}"), HasSubstr("over 16 merges"));
  EXPECT_THAT(
      Refusal(absl::StrCat("- &a {sub_devices: [&b {sub_devices: [&c {}", Repeated(", *c", 500),
                           "]}", Repeated(", *b", 500), "]}\n", Repeated("- *a\n", 500))),
      HasSubstr("over 32768 devices"));
  EXPECT_THAT(Refusal(Repeated("- {id: g#, backend: cuda, type: gpu, units: 4096}\n", 257)),
              HasSubstr("units in all"));
  EXPECT_THAT(
      Refusal(Repeated("- {id: g#, backend: hip, type: gpu, affinity_domains: {numa: 4096}}\n", 8)),
      HasSubstr("over 32768 devices"));
  EXPECT_THAT(Refusal(Gpu("sub_devices: [{units: 4096}, {}]")), HasSubstr("the limit is 4096"));
  EXPECT_THAT(Refusal(Repeated("- {backend: b#}\n", 65)), HasSubstr("over 64"));
  EXPECT_THAT(Refusal(std::string(100'000, '[')), HasSubstr("not YAML"));
  EXPECT_THAT(std::string(ReadSimulationFile("/dev/zero").status().message()),
              HasSubstr("over 8 MiB"));
}

std::string RandomFields(std::mt19937& random, size_t level) {
  std::string fields;
  if (random() % 3 == 0) absl::StrAppend(&fields, "units: ", 1 + random() % (24 >> level), ", ");
  if (random() % 4 == 0) absl::StrAppend(&fields, "memory: ", random() % (64 >> level), "G, ");
  if (random() % 8 == 0) fields += "numa_node: 1, ";
  if (level == 0 && random() % 2 == 0) {
    fields += "affinity_domains: {";
    for (const char* domain : {"numa", "L4_cache", "L3_cache", "L1_cache"}) {
      if (random() % 3 == 0) absl::StrAppend(&fields, domain, ": ", 1 + random() % 4, ", ");
    }
    fields += "}, ";
  }
  fields += "sub_devices: [";
  for (size_t count = level < 2 && random() % 3 > 0 ? 2 + random() % 2 : 0; count > 0; --count) {
    absl::StrAppend(&fields, "{", RandomFields(random, level + 1), "}, ");
  }
  return fields + "]";
}

TEST(SimulationPropertyTest, SubDevicesAreWhatASplitYields) {
  std::mt19937 random(11);
  int accepted = 0;
  for (int round = 0; round < 2000 && !HasFailure(); ++round) {
    const std::string yaml =
        absl::StrCat("- {id: g, backend: opencl, type: ", round % 2 ? "cpu, " : "gpu, ",
                     RandomFields(random, 0), "}");
    SCOPED_TRACE(yaml);
    const absl::StatusOr<Simulation> simulation = ParseSimulation(yaml, "machine.yaml");
    if (!simulation.ok()) continue;
    ++accepted;
    ExpectSound(simulation->devices[0], simulation->devices[0].topology);
  }
  EXPECT_GT(accepted, 600);
}

}  // namespace
}  // namespace devbroker::server
