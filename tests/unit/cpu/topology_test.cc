#include "backends/cpu/topology.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "backends/cpu/device.h"
#include "backends/cpu/system_files.h"
#include "base/error.h"

namespace devbroker::cpu {
namespace {

using hal::AffinityDomain;
using testing::ElementsAre;

// Two sockets of four cores. As on Linux, core N has the hardware threads N and N + 8.
constexpr char kServer[] =
    "package:2 [numa(memory=1073741824)] l3:2 l2:2 l1d:1 core:1 "
    "pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)";

CpuList FirstCpus(size_t count) {
  CpuList cpus(count);
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

std::vector<CpuList> CpusByCore(const Topology& topology) {
  std::vector<CpuList> cpus;
  cpus.reserve(topology.cores.size());
  for (const hal::UnitInfo& core : topology.cores) cpus.push_back(core.cpus);
  return cpus;
}

std::vector<uint32_t> Numbers(const Topology& topology, AffinityDomain domain) {
  std::vector<uint32_t> numbers;
  numbers.reserve(topology.cores.size());
  for (const hal::UnitInfo& core : topology.cores) numbers.push_back(core.domains.at(domain));
  return numbers;
}

// Pins every thread, since a sanitizer may have one of its own.
void PinProcess(const CpuList& cpus) {
  cpu_set_t mask = {};
  for (const uint32_t cpu : cpus) CPU_SET(cpu, &mask);
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const int result = sched_setaffinity(std::stoi(task.path().filename()), sizeof(mask), &mask);
    EXPECT_TRUE(result == 0 || errno == ESRCH);
  }
}

TEST(TopologyTest, UnitsAreCoresWithTheirSiblingsAndDomains) {
  const Topology topology = SyntheticTopology(kServer, FirstCpus(16)).value();
  EXPECT_EQ(
      CpusByCore(topology),
      (std::vector<CpuList>{{0, 8}, {1, 9}, {2, 10}, {3, 11}, {4, 12}, {5, 13}, {6, 14}, {7, 15}}));
  EXPECT_THAT(Numbers(topology, AffinityDomain::kNuma), ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
  EXPECT_THAT(Numbers(topology, AffinityDomain::kL3Cache), ElementsAre(0, 0, 1, 1, 2, 2, 3, 3));
  EXPECT_EQ(Numbers(topology, AffinityDomain::kL2Cache), FirstCpus(8));
  EXPECT_EQ(Numbers(topology, AffinityDomain::kL1Cache), FirstCpus(8));
  EXPECT_FALSE(topology.cores[0].domains.contains(AffinityDomain::kL4Cache));
  EXPECT_EQ(topology.memory_bytes, uint64_t{2} << 30);
  EXPECT_EQ(topology.numa_node, std::nullopt);
}

TEST(TopologyTest, LeavesOutWhatTheProcessMayNotUse) {
  const Topology topology = SyntheticTopology(kServer, {5, 13, 14}).value();
  EXPECT_EQ(CpusByCore(topology), (std::vector<CpuList>{{5, 13}, {14}}));
  EXPECT_EQ(topology.numa_node, 1);
  EXPECT_TRUE(HasReason(SyntheticTopology(kServer, {99}).status(), reason::kDriverError));
}

TEST(TopologyTest, WithoutCoresEachThreadIsAUnit) {
  EXPECT_EQ(CpusByCore(SyntheticTopology("package:1 pu:3", FirstCpus(3)).value()),
            (std::vector<CpuList>{{0}, {1}, {2}}));
}

TEST(TopologyTest, FollowsTheAffinityOfTheProcess) {
  const CpuList all = AffinityOf(pthread_self()).value();
  PinProcess({all.back()});
  const absl::StatusOr<Topology> topology = ReadTopology();
  PinProcess(all);
  EXPECT_EQ(CpusByCore(topology.value()), std::vector<CpuList>{{all.back()}});
}

TEST(TopologyTest, AMemberUsesEveryCoreBeforeAnySibling) {
  const hal::DeviceInfo info{.units =
                                 SyntheticTopology(kServer, {0, 8, 1, 2, 10, 3}).value().cores};
  EXPECT_THAT(CpusOf(info, {0, 1, 2}).value(), ElementsAre(0, 1, 2, 8, 10));
  EXPECT_FALSE(CpusOf(info, {4}).ok());
  EXPECT_FALSE(CpusOf(info, {}).ok());
}

class SystemFilesTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string folder = testing::TempDir() + "devbroker-cpu-XXXXXX";
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    root_ = folder;
  }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Put(const char* file, const char* text) {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text << "\n";
  }

  std::filesystem::path root_;
};

TEST_F(SystemFilesTest, TheLowestAncestorsLimitHolds) {
  EXPECT_EQ(CgroupMemoryLimit(root_), std::nullopt);
  Put("proc/self/cgroup", "0::/system.slice/broker.service");
  Put("sys/fs/cgroup/system.slice/broker.service/memory.max", "max");
  EXPECT_EQ(CgroupMemoryLimit(root_), std::nullopt);
  Put("sys/fs/cgroup/system.slice/memory.max", "5000");
  Put("sys/fs/cgroup/memory.max", "9000");
  EXPECT_EQ(CgroupMemoryLimit(root_), 5000);
  Put("sys/fs/cgroup/system.slice/broker.service/memory.max", "4000");
  EXPECT_EQ(CgroupMemoryLimit(root_), 4000);
}

TEST_F(SystemFilesTest, VersionOneInAContainer) {
  Put("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/");
  Put("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1");
  Put("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000");
  EXPECT_EQ(CgroupMemoryLimit(root_), 7000);
}

TEST_F(SystemFilesTest, TheClockIsTheHighestRateIfKnown) {
  EXPECT_EQ(ClockMhz(root_, 3), 0U);
  Put("proc/cpuinfo", "processor\t: 0\ncpu MHz\t\t: 1995.612");
  EXPECT_EQ(ClockMhz(root_, 3), 1996U);
  Put("sys/devices/system/cpu/cpu3/cpufreq/cpuinfo_max_freq", "3500000");
  EXPECT_EQ(ClockMhz(root_, 3), 3500U);
}

}  // namespace
}  // namespace devbroker::cpu
