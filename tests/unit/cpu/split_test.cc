// Splits of the units that the CPU driver finds in hwloc's topologies.

#include "server/inventory/split.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "backends/cpu/device.h"
#include "backends/cpu/topology.h"
#include "base/error.h"
#include "base/unique_fd.h"
#include "tests/unit/cpu/machine_xml.h"

namespace devbroker::cpu {
namespace {

using hal::AffinityDomain;
using hal::UnitSet;
using server::ByAffinity;
using server::ByCounts;
using server::Equally;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using Children = std::vector<UnitSet>;

constexpr ByAffinity kNuma{AffinityDomain::kNuma};
constexpr ByAffinity kL4{AffinityDomain::kL4Cache};
constexpr ByAffinity kL3{AffinityDomain::kL3Cache};
constexpr ByAffinity kL2{AffinityDomain::kL2Cache};
constexpr ByAffinity kL1{AffinityDomain::kL1Cache};
constexpr ByAffinity kNext{};

Hardware WithOwnL2(const CpuList& online, const CpuList& offline = {}) {
  return Cache(2, {Core(online, offline)});
}

// Two sockets with two L3 caches each. As on Linux, core N has the hardware threads N and N + 8.
std::string TwoSockets() {
  const auto pair = [](uint32_t n) {
    return Cache(3, {WithOwnL2({n, n + 8}), WithOwnL2({n + 1, n + 9})});
  };
  return MachineXml({{pair(0), pair(2)}, {pair(4), pair(6)}});
}

// Two performance cores and two clusters of efficient ones under the L3, and a cluster outside it.
std::string MixedKinds() {
  return MachineXml({{Cache(3, {WithOwnL2({0, 1}), WithOwnL2({2, 3}),
                                Cache(2, {Core({4}), Core({5}), Core({6}), Core({7})}),
                                Cache(2, {Core({8}), Core({9})})}),
                      Cache(2, {Core({10}), Core({11})})}});
}

class SplitTest : public testing::Test {
 protected:
  // Has the driver read the machine in its usual way, while hwloc is pointed at a description.
  void Load(const std::string& xml) {
    const UniqueFd file(memfd_create("machine", MFD_CLOEXEC));
    ASSERT_EQ(write(file.get(), xml.data(), xml.size()), static_cast<ssize_t>(xml.size()));
    setenv("HWLOC_XMLFILE", absl::StrCat("/proc/self/fd/", file.get()).c_str(), 1);
    machine_ = ReadTopology().value();
    unsetenv("HWLOC_XMLFILE");
  }

  UnitSet All() const {
    UnitSet units(machine_.cores.size());
    std::iota(units.begin(), units.end(), 0);
    return units;
  }

  Children Split(const UnitSet& units, const server::SplitRule& rule) const {
    return server::Split(machine_.cores, units, rule).value();
  }

  // The reason and the message.
  std::string Refusal(const UnitSet& units, const server::SplitRule& rule) const {
    const absl::Status status = server::Split(machine_.cores, units, rule).status();
    return absl::StrCat(ReasonOf(status), ": ", status.message());
  }

  std::vector<std::string> Advertised(const UnitSet& units) const {
    std::vector<std::string> names;
    for (const ByAffinity rule : server::SplittingOf(machine_.cores, units).domains) {
      names.emplace_back(server::NameOf(rule));
    }
    return names;
  }

  // The hardware threads that each child's jobs run on.
  std::vector<CpuList> Threads(const Children& children) const {
    std::vector<CpuList> cpus;
    for (const UnitSet& units : children) {
      cpus.push_back(CpusOf({.units = machine_.cores}, units).value());
    }
    return cpus;
  }

  Topology machine_;
};

auto IsBadSplit(const char* cause) { return AllOf(StartsWith("BAD_SPLIT: "), HasSubstr(cause)); }
auto IsNotSupported() { return StartsWith("FEATURE_NOT_SUPPORTED: "); }

TEST_F(SplitTest, TwoSocketsSplitAtEachDomain) {
  Load(TwoSockets());
  EXPECT_THAT(Advertised(All()),
              ElementsAre("numa", "L3_cache", "L2_cache", "L1_cache", "next_partitionable"));
  EXPECT_EQ(Split(All(), kNuma), (Children{{0, 1, 2, 3}, {4, 5, 6, 7}}));
  EXPECT_EQ(Split(All(), kL3), (Children{{0, 1}, {2, 3}, {4, 5}, {6, 7}}));
  EXPECT_EQ(Split(All(), kL2), (Children{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}}));
  EXPECT_EQ(Split(All(), kL1), Split(All(), kL2));
  EXPECT_THAT(Refusal(All(), kL4), AllOf(IsNotSupported(), HasSubstr("numa, L3_cache")));
  EXPECT_THAT(server::AffinityGroups(machine_.cores, All(), kL4), IsEmpty());
}

TEST_F(SplitTest, NextPartitionableGoesDownALevelEachTime) {
  Load(TwoSockets());
  const Children sockets = Split(All(), kNext);
  ASSERT_EQ(sockets, Split(All(), kNuma));
  const Children caches = Split(sockets[1], kNext);
  ASSERT_EQ(caches, (Children{{4, 5}, {6, 7}}));
  const Children cores = Split(caches[1], kNext);
  ASSERT_EQ(cores, (Children{{6}, {7}}));
  EXPECT_THAT(Refusal(cores[0], kNext), IsNotSupported());
  EXPECT_EQ(Split(sockets[1], kNuma), Children{sockets[1]});
}

TEST_F(SplitTest, ALeaseSplitsWithinItsOwnUnits) {
  Load(TwoSockets());
  EXPECT_EQ(Split({1, 2, 3, 6}, kNuma), (Children{{1, 2, 3}, {6}}));
  EXPECT_EQ(Split({1, 2, 3, 6}, kL3), (Children{{1}, {2, 3}, {6}}));
  EXPECT_EQ(Split({1, 2, 3, 6}, Equally{2}), (Children{{1, 2}, {3, 6}}));
}

TEST_F(SplitTest, SiblingsStayTogether) {
  Load(TwoSockets());
  EXPECT_EQ(Threads(Split({0, 1}, kL1)), (std::vector<CpuList>{{0, 8}, {1, 9}}));
  EXPECT_EQ(Threads(Split({3, 4, 5}, ByCounts{{1, 2}})),
            (std::vector<CpuList>{{3, 11}, {4, 5, 12, 13}}));
}

TEST_F(SplitTest, AnOfflineSiblingLeavesItsCoreInPlace) {
  Load(MachineXml({{Cache(3, {WithOwnL2({0, 4}), WithOwnL2({1}, {5})})},
                   {Cache(3, {WithOwnL2({6}, {2}), WithOwnL2({3, 7})})}}));
  EXPECT_EQ(Threads(Split(All(), kL1)), (std::vector<CpuList>{{0, 4}, {1}, {6}, {3, 7}}));
  EXPECT_EQ(Threads(Split(All(), kNext)), (std::vector<CpuList>{{0, 1, 4}, {6, 3, 7}}));
  EXPECT_EQ(Split(All(), kL3), Split(All(), kNuma));
}

TEST_F(SplitTest, MixedKindsSplitIntoUnequalChildren) {
  Load(MixedKinds());
  const Children clusters = Split(All(), kL2);
  ASSERT_EQ(clusters, (Children{{0}, {1}, {2, 3, 4, 5}, {6, 7}, {8, 9}}));
  EXPECT_EQ(Threads(clusters),
            (std::vector<CpuList>{{0, 1}, {2, 3}, {4, 5, 6, 7}, {8, 9}, {10, 11}}));
  EXPECT_EQ(Split(All(), kL1).size(), 10U);
  EXPECT_EQ(Split(All(), kNext), clusters);
  EXPECT_THAT(Advertised(clusters[0]), IsEmpty());
  EXPECT_EQ(Split(clusters[2], kNext), (Children{{2}, {3}, {4}, {5}}));
  EXPECT_EQ(Split(clusters[2], Equally{2}), (Children{{2, 3}, {4, 5}}));
}

TEST_F(SplitTest, CoresWithoutAnL3AreInNoL3Child) {
  Load(MixedKinds());
  EXPECT_EQ(Split(All(), kL3), (Children{{0, 1, 2, 3, 4, 5, 6, 7}}));
  EXPECT_EQ(Split(All(), kNuma), Children{All()});
  EXPECT_THAT(Advertised({8, 9}),
              ElementsAre("numa", "L2_cache", "L1_cache", "next_partitionable"));
  EXPECT_THAT(Refusal({8, 9}, kL3), IsNotSupported());
}

TEST_F(SplitTest, CachesAtDifferentDepthsAreNotConfused) {
  // The first cluster's L2 is right under the socket, and one core has no L2 at all.
  Load(MachineXml({{Cache(2, {Core({0}), Core({1})}),
                    Cache(3, {WithOwnL2({2, 3}), Core({4}), Cache(2, {Core({5}), Core({6})})})}}));
  EXPECT_EQ(Split(All(), kL2), (Children{{0, 1}, {2}, {4, 5}}));
  EXPECT_EQ(Split(All(), kL1).size(), 6U);
}

TEST_F(SplitTest, WithoutCachesNothingDividesOneNode) {
  machine_ = SyntheticTopology("package:1 core:2 pu:1", {0, 1}).value();
  EXPECT_THAT(Advertised(All()), ElementsAre("numa"));
  EXPECT_THAT(Refusal(All(), kNext), IsNotSupported());
}

TEST_F(SplitTest, AModeThatIsNotAdvertisedFailsBeforeAnyOtherCheck) {
  Load(TwoSockets());
  EXPECT_EQ(server::SplittingOf(machine_.cores, All()).max_children, 8U);
  EXPECT_EQ(server::SplittingOf(machine_.cores, {3}).max_children, 0U);
  for (const server::SplitRule& rule : std::vector<server::SplitRule>{
           Equally{0}, Equally{1}, Equally{2}, ByCounts{}, ByCounts{{1}}, ByCounts{{0, 9}}, kL1}) {
    EXPECT_THAT(Refusal({3}, rule), IsNotSupported()) << server::Describe(rule);
  }
}

TEST_F(SplitTest, EquallyLeavesTheRemainderUnused) {
  Load(TwoSockets());
  EXPECT_EQ(Split(All(), Equally{3}), (Children{{0, 1, 2}, {3, 4, 5}}));
  EXPECT_EQ(Split(All(), Equally{8}), Children{All()});
  EXPECT_EQ(Split(All(), Equally{1}).size(), 8U);
  EXPECT_THAT(Refusal(All(), Equally{9}), IsBadSplit("can't have 9 units"));
  EXPECT_THAT(Refusal(All(), Equally{0}), IsBadSplit("at least 1 unit"));
}

TEST_F(SplitTest, ByCountsKeepsTheOrderAndMayLeaveUnitsOver) {
  Load(TwoSockets());
  EXPECT_EQ(Split(All(), ByCounts{{3, 1, 2}}), (Children{{0, 1, 2}, {3}, {4, 5}}));
  EXPECT_EQ(Split(All(), ByCounts{{8}}), Children{All()});
  EXPECT_EQ(Split({4, 5}, ByCounts{{1, 1}}), (Children{{4}, {5}}));
}

TEST_F(SplitTest, ByCountsReportsTheFirstOfItsFaults) {
  Load(TwoSockets());
  const UnitSet three = {0, 1, 2};
  EXPECT_THAT(Refusal(three, ByCounts{{0, 1, 1, 1, 1}}), IsBadSplit("make 4 children"));
  EXPECT_THAT(Refusal(three, ByCounts{{0, 2, 1, 1}}), IsBadSplit("add up to 4"));
  EXPECT_THAT(Refusal(three, ByCounts{{std::numeric_limits<uint32_t>::max(), 2}}),
              IsBadSplit("add up to 4294967297"));
  EXPECT_THAT(Refusal(three, ByCounts{{0, 1, 1, 1}}), IsBadSplit("a count is 0"));
  EXPECT_THAT(Refusal(three, ByCounts{{0}}), IsBadSplit("a count is 0"));
  EXPECT_THAT(Refusal(three, ByCounts{}), IsBadSplit("empty"));
}

}  // namespace
}  // namespace devbroker::cpu
