#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "server/leases/plan.h"
#include "server/selection/select.h"
#include "tests/unit/server/fixtures.h"

namespace devbroker::server {
namespace {

using hal::DeviceType;
using testing::ElementsAre;
using testing::HasSubstr;

class SelectionTest : public testing::Test {
 protected:
  void Use(const std::vector<Described>& devices) {
    machine_ = MachineOf(devices);
    free_.clear();
    for (const Device& device : machine_->devices()) free_.push_back(AllOf(device));
  }
  void UseGpuAndCpu() { Use({{"cuda", "a"}, {"native_cpu", "host", DeviceType::kCpu, 16}}); }

  Selection Choose(const Part& part) { return Select(part, machine_->devices(), free_); }
  Plan PlanFor(const std::vector<Part>& parts) {
    return MakePlan(parts, machine_->devices(), free_, free_);
  }

  std::vector<int32_t> Scores(const Selector& selector) {
    std::vector<int32_t> scores;
    for (const Candidate& candidate : Choose({selector}).decision.candidates)
      scores.push_back(candidate.score);
    return scores;
  }

  std::unique_ptr<Inventory> machine_;
  std::vector<Resources> free_;
};

TEST_F(SelectionTest, ScoresAreThoseOfTheSyclRuntime) {
  Use({{"level_zero", "a"},
       {"level_zero", "b", DeviceType::kGpu, 8, /*has_kernels=*/false},
       {"cuda", "c"},
       {"native_cpu", "host", DeviceType::kCpu},
       {"opencl", "d", DeviceType::kAccelerator}});
  EXPECT_THAT(Scores(DefaultSelector{}), ElementsAre(1550, 550, 1500, 1300, 1075));
  EXPECT_THAT(Scores(DeviceType::kGpu), ElementsAre(2050, 1050, 2000, -1, -1));
  EXPECT_THAT(Scores(DeviceType::kCpu), ElementsAre(-1, -1, -1, 2000, -1));
  EXPECT_THAT(Scores(DeviceType::kAccelerator), ElementsAre(-1, -1, -1, -1, 2000));
  EXPECT_THAT(Scores(IdSelector{"cuda-c"}), ElementsAre(-1, -1, 1500, -1, -1));
}

TEST_F(SelectionTest, ACpuWithKernelsBeatsAGpuWithout) {
  Use({{"level_zero", "a", DeviceType::kGpu, 8, false}, {"native_cpu", "host", DeviceType::kCpu}});
  EXPECT_EQ(Choose({}).decision.selected, "native_cpu-host");
}

TEST_F(SelectionTest, ANativeDriverWinsATieWithOpenCl) {
  Use({{"opencl", "a"}, {"xpu", "b"}, {"cuda", "a"}});
  const Decision decision = Choose({}).decision;
  EXPECT_EQ(decision.selected, "cuda-a");
  EXPECT_EQ(decision.explanation, "It won a tie with xpu-b: it comes earlier in the inventory.");
}

TEST_F(SelectionTest, PlacementPacksBeforeOrderCounts) {
  Use({{"cuda", "a"}, {"cuda", "b"}});
  free_[1] = {{4, 5, 6, 7}, 4 * kGiB};
  const Decision decision = Choose({.size = UnitCount{2}}).decision;
  EXPECT_EQ(decision.selected, "cuda-b");
  EXPECT_THAT(decision.explanation, HasSubstr("packs"));
}

TEST_F(SelectionTest, ABusyGpuYieldsACpuOnlyWithFallback) {
  UseGpuAndCpu();
  free_[0] = {{7}, kGiB};
  const Selection refused = Choose({.size = UnitCount{4}});
  EXPECT_TRUE(HasReason(refused.refusal, reason::kDevicesBusy));
  EXPECT_EQ(refused.decision.candidates[0].reason, "needs 4 units, has 1 free");
  EXPECT_THAT(refused.decision.candidates[1].reason, HasSubstr("no fallback"));
  EXPECT_EQ(Choose({.size = UnitCount{4}, .fallback = true}).decision.selected, "native_cpu-host");
}

TEST_F(SelectionTest, AGpuThatCouldNeverServeDoesNotHoldTheRequest) {
  UseGpuAndCpu();
  EXPECT_EQ(Choose({.size = UnitCount{12}}).decision.selected, "native_cpu-host");
}

TEST_F(SelectionTest, WhatCanNeverFitIsToldFromWhatIsBusy) {
  UseGpuAndCpu();
  const Selection selection = Choose({.memory = 100 * kGiB});
  EXPECT_TRUE(HasReason(selection.refusal, reason::kNoDevice));
  EXPECT_THAT(std::string(selection.refusal.message()),
              HasSubstr("cuda-a: needs 100 GiB of memory, has 8 GiB leasable"));
  EXPECT_EQ(Choose({DeviceType::kAccelerator}).decision.explanation,
            "No device of requested type 'info::device_type::accelerator' available.");
  EXPECT_THAT(Choose({DeviceType::kGpu, Share{1, 9}}).decision.candidates[0].reason,
              HasSubstr("rounds down to none"));
}

TEST_F(SelectionTest, NSharesOfOneNthAlwaysFit) {
  for (const uint32_t units : {1U, 7U, 66U}) {
    Use({{"cuda", "a", DeviceType::kGpu, units}});
    for (uint32_t n = 1; n <= units; ++n) {
      const Plan plan = PlanFor(std::vector<Part>(n, {.size = Share{1, n}}));
      ASSERT_EQ(plan.placements.size(), n) << plan.refusal;
      EXPECT_EQ(plan.placements.back().resources.units.size(), units / n);
      EXPECT_EQ(plan.placements.back().resources.memory, units / n * kGiB);
    }
  }
}

TEST_F(SelectionTest, UnitsComeFromTheShortestRunThatIsLongEnough) {
  Use({{"cuda", "a", DeviceType::kGpu, 12}});
  const Resources free{{0, 2, 3, 4, 5, 8, 9}, 12 * kGiB};
  const auto carve = [&](uint32_t n) {
    return Carve({.size = UnitCount{n}}, machine_->devices()[0], free).units;
  };
  EXPECT_THAT(carve(2), ElementsAre(8, 9));
  EXPECT_THAT(carve(3), ElementsAre(2, 3, 4));
  EXPECT_THAT(carve(5), ElementsAre(0, 2, 3, 4, 5));
}

TEST_F(SelectionTest, ExactUnitsMustExistAndBeFree) {
  Use({{"cuda", "a"}});
  free_[0].units = {0, 1, 2};
  EXPECT_THAT(PlanFor({{.size = hal::UnitSet{0, 2}}}).placements.at(0).resources.units,
              ElementsAre(0, 2));
  EXPECT_TRUE(HasReason(Choose({.size = hal::UnitSet{2, 3}}).refusal, reason::kDevicesBusy));
  EXPECT_TRUE(HasReason(Choose({.size = hal::UnitSet{8}}).refusal, reason::kNoDevice));
}

TEST_F(SelectionTest, PartsThatCouldNeverBeServedTogetherAreNotCalledBusy) {
  Use({{"cuda", "a"}, {"cuda", "b"}});
  EXPECT_TRUE(HasReason(PlanFor(std::vector<Part>(3)).refusal, reason::kNoDevice));
  free_[1] = {};
  EXPECT_TRUE(HasReason(PlanFor(std::vector<Part>(2)).refusal, reason::kDevicesBusy));
}

TEST(Selector, IsReadInAnyCaseAndRefusedWhenMalformed) {
  EXPECT_EQ(Describe(ParseSelector(" GPU ").value()), "gpu");
  EXPECT_EQ(Describe(ParseSelector("").value()), "default");
  EXPECT_EQ(Describe(ParseSelector("native_cpu-host").value()), "native_cpu-host");
  for (const std::string& text :
       {std::string("gup"), std::string("a-\nb"), "a-" + std::string(4095, 'b')}) {
    EXPECT_TRUE(HasReason(ParseSelector(text).status(), reason::kBadSelector));
  }
}

}  // namespace

}  // namespace devbroker::server
