// The library's selection, splits and watches, against a real daemon with a described inventory.

#include <csignal>
#include <cstdint>
#include <future>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "devbroker/client.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/library_fixture.h"

namespace devbroker {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr uint64_t kGiB = uint64_t{1} << 30;
constexpr absl::Duration kPatience = absl::Seconds(30);

constexpr const char* kInventory = R"(devices:
  - {id: small, backend: cuda, type: gpu, name: Small, vendor: Acme, units: 8, memory: 16GiB,
     numa_node: 0, aspects: [fp16]}
  - {id: large, backend: cuda, type: gpu, name: Large, vendor: Zenith, units: 12, memory: 80GiB,
     numa_node: 1, aspects: [fp16, fp64]}
  - {id: host, backend: native_cpu, type: cpu, units: 8, memory: 64GiB, aspects: [fp64],
     affinity_domains: {numa: 2, L3_cache: 4}}
)";

class SimulatedTest : public DaemonTest {
 protected:
  void SetUp() override {
    daemon_.SetFile("--simulate", kInventory);
    Start();
  }

  std::string Selected(const Part& part) const { return Must(client_->Select(part)).selected(); }

  // Makes a stored decision, and gives its id.
  uint64_t Decide(const std::string& device) const {
    return Must(client_->Acquire({.device = device})).description().partitions(0).decision_id();
  }
};

// Each child's units, such as "0 1 2".
std::vector<std::string> UnitsOf(const absl::StatusOr<std::vector<SubDevice>>& children) {
  std::vector<std::string> units;
  for (const SubDevice& child : children.value())
    units.push_back(absl::StrJoin(child.units(), " "));
  return units;
}

// Selection

TEST_F(SimulatedTest, EachFieldOfAPartSteersSelection) {
  EXPECT_EQ(Selected({}), "small");
  EXPECT_EQ(Selected({.device = "cuda:1"}), "large");
  EXPECT_EQ(Selected({.required_aspects = {"fp64"}, .denied_aspects = {"fp16"}}), "host");
  EXPECT_EQ(Selected({.affinity = v1::AFFINITY_DOMAIN_L3_CACHE}), "host");
  for (const v1::DeviceCondition& condition :
       {NameContains("LARGE"), Not(VendorContains("acme")), MinMemory(70 * kGiB),
        MinFreeMemory(40 * kGiB), MinFreeUnits(9), OnNumaNode(1)}) {
    EXPECT_EQ(Selected({.conditions = {condition}}), "large") << condition.DebugString();
    EXPECT_EQ(Selected({.weights = {PointsIf(condition, 1)}}), "large") << condition.DebugString();
  }
  EXPECT_EQ(
      Must(client_->Select({.weights = {PointsPer(v1::DEVICE_MEASURE_FREE_UNIT, 10)}})).score(),
      1620);
  EXPECT_EQ(Outcome(client_->Select({.required_aspects = {"fp46"}})), "BAD_SELECTOR");
}

TEST_F(SimulatedTest, PartsArePlacedInTurnUpToTheFirstRefusal) {
  const auto place = [&](const Part& part, size_t count) {
    std::vector<std::string> devices;
    for (const v1::Decision& decision : Must(client_->SelectParts(std::vector(count, part)))) {
      devices.push_back(decision.selected());
    }
    return devices;
  };
  EXPECT_THAT(place({.units = 2}, 2), ElementsAre("small", "small"));
  EXPECT_THAT(place({.units = 2, .placement = v1::PLACEMENT_SPREAD}, 2),
              ElementsAre("small", "large"));
  EXPECT_THAT(place({.device = "gpu"}, 4), ElementsAre("small", "large", ""));
  EXPECT_THAT(Must(client_->Leases()), IsEmpty());
}

TEST_F(SimulatedTest, SelectionWithinAContextNeverFallsBackToTheRunnerUp) {
  const Lease lease = Must(client_->Acquire({.device = "large"}));
  const SubDevice root = Must(client_->Root(lease));
  const Context context = Must(client_->CreateContext({root}));
  const Part large{.conditions = {NameContains("large")}};
  EXPECT_EQ(Selected(large), "");
  EXPECT_EQ(Must(client_->SelectInContext(large, lease)).selected(), "large");
  EXPECT_EQ(Must(client_->SelectInContext(large, context)).selected(), "large");

  const absl::Status outside = client_->SelectInContext({.device = "cpu"}, context).status();
  EXPECT_EQ(Outcome(outside), "NOT_IN_CONTEXT");
  EXPECT_TRUE(outside.message().find("Selected device is not in the given context.") == 0);
  const Context of_children = Must(client_->CreateContext(Must(root.SplitEqually(6))));
  EXPECT_EQ(Outcome(client_->SelectInContext(large, of_children)), "NOT_IN_CONTEXT");
  EXPECT_EQ(Outcome(client_->SelectInContext(large, Context())), "CONTEXT_NOT_FOUND");
}

// Splits

TEST_F(SimulatedTest, SplitsInEachWay) {
  const Lease lease = Must(client_->Acquire({.device = "host"}));
  const SubDevice root = Must(client_->Root(lease));
  EXPECT_EQ(root.max_sub_devices(), 8);
  EXPECT_TRUE(root.CanSplit(v1::SPLIT_MODE_BY_COUNTS));
  EXPECT_TRUE(root.CanSplit(v1::AFFINITY_DOMAIN_NUMA));
  EXPECT_FALSE(root.CanSplit(v1::AFFINITY_DOMAIN_L4_CACHE));
  EXPECT_THAT(UnitsOf(root.SplitEqually(3)), ElementsAre("0 1 2", "3 4 5"));
  EXPECT_THAT(UnitsOf(root.SplitEqually(8)), ElementsAre("0 1 2 3 4 5 6 7"));
  EXPECT_THAT(UnitsOf(root.SplitByCounts({1, 4, 2})), ElementsAre("0", "1 2 3 4", "5 6"));
  EXPECT_THAT(UnitsOf(root.SplitByAffinity(v1::AFFINITY_DOMAIN_L3_CACHE)),
              ElementsAre("0 1", "2 3", "4 5", "6 7"));
  EXPECT_THAT(UnitsOf(root.SplitByAffinity(v1::AFFINITY_DOMAIN_NEXT_PARTITIONABLE)),
              ElementsAre("0 1 2 3", "4 5 6 7"));
}

TEST_F(SimulatedTest, ChildrenSplitAgainAndKnowTheirParents) {
  const Lease lease = Must(client_->Acquire({.device = "host"}));
  const SubDevice root = Must(client_->Root(lease));
  const auto second = [](const SubDevice& parent) {
    return Must(parent.SplitByAffinity(v1::AFFINITY_DOMAIN_NEXT_PARTITIONABLE)).at(1);
  };
  const SubDevice cache = second(second(root));
  EXPECT_THAT(cache.units(), ElementsAre(6, 7));
  const SubDevice node = Must(cache.Parent());
  EXPECT_EQ(cache.description().parent_id(), node.id());
  EXPECT_THAT(UnitsOf(node.SplitEqually(2)), ElementsAre("4 5", "6 7"));
  EXPECT_TRUE(Must(node.Parent()) == root);
  EXPECT_TRUE(absl::IsInvalidArgument(root.Parent().status()));
  EXPECT_FALSE(second(root) == node);
}

TEST_F(SimulatedTest, SplitsAreOfTheLeasedUnits) {
  const Lease lease = Must(client_->AcquireParts(
      {{.device = "small", .units = 1}, {.device = "large", .exact_units = {3, 5, 9, 10}}}));
  const SubDevice single = Must(client_->Root(lease));
  EXPECT_FALSE(single.CanSplit(v1::SPLIT_MODE_EQUALLY));
  EXPECT_EQ(Outcome(single.SplitEqually(0)), "FEATURE_NOT_SUPPORTED");
  const SubDevice four = Must(client_->Root(Target::OnQueue(lease.id(), 1)));
  EXPECT_THAT(UnitsOf(four.SplitEqually(2)), ElementsAre("3 5", "9 10"));
  EXPECT_EQ(Outcome(four.SplitByAffinity(v1::AFFINITY_DOMAIN_L2_CACHE)), "FEATURE_NOT_SUPPORTED");
  for (const uint32_t units : {0, 5}) EXPECT_EQ(Outcome(four.SplitEqually(units)), "BAD_SPLIT");
  for (const std::vector<uint32_t>& counts :
       std::vector<std::vector<uint32_t>>{{}, {1, 0}, {3, 2}, {1, 1, 1, 1, 1}, {UINT32_MAX, 2}}) {
    EXPECT_EQ(Outcome(four.SplitByCounts(counts)), "BAD_SPLIT") << absl::StrJoin(counts, ",");
  }
  EXPECT_EQ(Outcome(client_->CreateContext({single, four})), "BAD_REQUEST");
  EXPECT_EQ(Outcome(client_->CreateContext({four, four})), "BAD_REQUEST");
  EXPECT_EQ(Outcome(client_->CreateContext({})), "BAD_REQUEST");
  EXPECT_EQ(Outcome(client_->Root(Target::OnDevice("gpu"))), "BAD_REQUEST");
}

TEST_F(SimulatedTest, RequestIdGivesTheSameChildrenWhileTheyAreHeld) {
  const Lease lease = Must(client_->Acquire());
  const SubDevice root = Must(client_->Root(lease));
  const RequestOptions retry{.request_id = "again"};
  std::string first_id;
  {
    const std::vector<SubDevice> children = Must(root.SplitEqually(4, retry));
    first_id = children[0].id();
    const Context context = Must(client_->CreateContext(children, retry));
    EXPECT_EQ(Must(client_->CreateContext(children, retry)).id(), context.id());
    EXPECT_TRUE(Must(root.SplitEqually(4, retry)) == children);
  }
  EXPECT_NE(Must(root.SplitEqually(4, retry))[0].id(), first_id);
}

// Jobs

TEST_F(SimulatedTest, EveryKindOfNonzeroIsADryRun) {
  const Lease lease = Must(client_->Acquire());
  for (const uint64_t rows : {2, 1 << 20}) {
    const std::vector<int32_t> zeros(rows * 3);
    const HostTensor tensor = HostTensor::Of(zeros, {rows, 3});
    const Buffer buffer = Must(client_->Upload(tensor, lease));
    std::vector<NonzeroResult> results;
    for (const Output output : {Output::kCoordinates, Output::kBuffer, Output::kCount}) {
      results.push_back(Must(client_->Nonzero(tensor, {.target = lease, .output = output})));
      results.push_back(Must(client_->Nonzero(buffer, {.output = output})));
    }
    results.push_back(Must(client_->Nonzero(tensor)));
    results.push_back(Must(Must(client_->SubmitNonzero(buffer, Output::kBuffer)).Wait()));
    for (const NonzeroResult& result : results) {
      EXPECT_TRUE(result.dry_run() && result.job.simulated());
      EXPECT_THAT(result.shape(), ElementsAre(rows * 3, 2));
      EXPECT_THAT(result.coordinates, IsEmpty());
      EXPECT_FALSE(result.buffer.valid());
    }
    EXPECT_TRUE(Must(client_->AddScalar(buffer, 1)).simulated());
  }
  EXPECT_TRUE(Must(client_->Synchronize(lease)).simulated());
}

// Decisions

TEST_F(SimulatedTest, PagesGoOnFromTheirToken) {
  const std::vector ids = {Decide("small"), Decide("large"), Decide("host")};
  const v1::ListDecisionsResponse first = Must(client_->DecisionPage({}, 2));
  ASSERT_EQ(first.decisions_size(), 2);
  EXPECT_EQ(first.decisions(1).id(), ids[1]);
  const v1::ListDecisionsResponse rest =
      Must(client_->DecisionPage({}, 2, first.next_page_token()));
  ASSERT_EQ(rest.decisions_size(), 1);
  EXPECT_EQ(rest.decisions(0).id(), ids[0]);
  EXPECT_EQ(rest.next_page_token(), "");
}

TEST_F(SimulatedTest, WatchStartsNowAndKeepsToItsFilter) {
  Decide("host");
  v1::DecisionFilter filter;
  filter.set_device("host");
  DecisionWatch watch = Must(client_->WatchDecisions(filter));
  EXPECT_EQ(Outcome(watch.Next(absl::Milliseconds(1))), "DEADLINE_EXCEEDED");
  Decide("small");
  const uint64_t id = Decide("host");
  EXPECT_EQ(Must(watch.Next(kPatience)).decision().id(), id);
  EXPECT_EQ(watch.last_id(), id);
}

TEST_F(SimulatedTest, WatchResumesAcrossARestartWithNothingMissedOrRepeated) {
  DecisionWatch patient = Must(client_->WatchDecisions());
  DecisionWatch hasty = Must(client_->WatchDecisions({}, {.resume_timeout = absl::Seconds(0)}));
  const uint64_t before = Decide("small");
  EXPECT_EQ(Must(patient.Next(kPatience)).decision().id(), before);
  EXPECT_EQ(Must(hasty.Next(kPatience)).decision().id(), before);
  daemon_.Stop(SIGTERM);
  auto next = std::async(std::launch::async, [&] { return patient.Next(kPatience); });
  EXPECT_TRUE(absl::IsUnavailable(hasty.Next(kPatience).status()));

  ASSERT_EQ(daemon_.Start(), absl::OkStatus());
  ASSERT_TRUE(Eventually([&] { return client_->Leases().ok(); }));
  const uint64_t after = Decide("large");
  EXPECT_EQ(Must(next.get()).decision().id(), after);
  EXPECT_EQ(Must(hasty.Next(kPatience)).decision().id(), after);
}

TEST_F(SimulatedTest, WatchTellsOfWhatRetentionHasDropped) {
  daemon_.Stop(SIGTERM);
  daemon_.SetFile("--config", "retention: {decisions: 2}");
  ASSERT_NO_FATAL_FAILURE(Start());
  uint64_t last = 0;
  ASSERT_TRUE(Eventually([&] {
    last = Decide("small");
    return Outcome(client_->GetDecision(1)) == "DECISION_NOT_FOUND";
  }));
  DecisionWatch watch = Must(client_->WatchDecisions({}, {.after_id = 0}));
  const v1::WatchDecisionsResponse::Gap gap = Must(watch.Next(kPatience)).gap();
  EXPECT_EQ(gap.first_id(), 1);
  EXPECT_EQ(watch.last_id(), gap.last_id());
  for (uint64_t id = gap.last_id() + 1; id <= last; ++id) {
    EXPECT_EQ(Must(watch.Next(kPatience)).decision().id(), id);
  }
}

TEST_F(SimulatedTest, StopEndsAWatchFromAnotherThread) {
  DecisionWatch watch = Must(client_->WatchDecisions());
  auto next = std::async(std::launch::async, [&] { return watch.Next(); });
  EXPECT_EQ(Outcome(client_->Version()), "OK");
  watch.Stop();
  EXPECT_EQ(Outcome(next.get()), "CANCELLED");
  Decide("small");
  EXPECT_EQ(Outcome(watch.Next()), "CANCELLED");
}

}  // namespace
}  // namespace devbroker
