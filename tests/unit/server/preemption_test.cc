// Which leases yield to a higher priority, and when. The grace time is 30 seconds.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/server/lessor_fixture.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class PreemptionTest : public LessorTest {
 protected:
  std::string Preemptible(const Part& part, int32_t priority = 0) {
    return Hold({.parts = {part}, .priority = priority, .preemptible = true}).record.id;
  }
  bool HasNotice(const std::string& id) {
    disk_->Settle();
    return !lessor_->Get(id).value().notices.empty();
  }
};

TEST_F(PreemptionTest, TheHolderHasNoticeAndThenItsGraceTime) {
  const std::string victim = Preemptible(Units(8));
  const Watcher watcher = Watch(victim);
  const Answer<Lease> urgent = Wait({Units(1)}, /*priority=*/1);
  EXPECT_EQ(watcher.events->back().deadline, clock_.WallNow() + absl::Seconds(30));
  Pass(29);
  EXPECT_TRUE(Renew(Ann(), victim).ok());
  EXPECT_FALSE(urgent.ready());
  Pass(1);
  EXPECT_EQ(EndOf(victim), EndReason::kPreempted);
  EXPECT_TRUE(urgent.Get().ok());
  EXPECT_THAT(watcher.kinds(), ElementsAre(Kind::kCurrent, Kind::kPreempting, Kind::kEnded));
}

TEST_F(PreemptionTest, OnlyPreemptibleLeasesOfLowerPriorityYieldAndOnlyIfThatIsEnough) {
  const std::array ids = {Hold({.parts = {Units(3)}}).record.id, Preemptible(Units(3), 1),
                          Preemptible(Units(2))};
  const Answer<Lease> urgent = Wait({Units(3)}, /*priority=*/1);
  for (const std::string& id : ids) EXPECT_FALSE(HasNotice(id));
}

TEST_F(PreemptionTest, TheLowestPrioritiesGoFirstThenTheYoungestAndNoMoreThanAreNeeded) {
  const std::string lowest = Preemptible(Units(2), -1);
  const std::string older = Preemptible(Units(2));
  const std::string younger = Preemptible(Units(2));
  const std::string higher = Preemptible(Units(2), 1);
  const Answer<Lease> urgent = Wait({Units(4)}, /*priority=*/2);
  EXPECT_TRUE(HasNotice(lowest) && HasNotice(younger));
  EXPECT_FALSE(HasNotice(older) || HasNotice(higher));
  Pass(30);
  EXPECT_TRUE(urgent.Get().ok());
  EXPECT_EQ(lessor_->List(0, 9).size(), 3);
}

TEST_F(PreemptionTest, ARequestThatLeavesReprievesItsVictim) {
  const std::string victim = Preemptible(Units(8));
  const Watcher watcher = Watch(victim);
  lessor_->Withdraw(Wait({Units(1)}, /*priority=*/1).ticket);
  Pass(60);
  EXPECT_EQ(EndOf(victim), std::nullopt);
  EXPECT_THAT(watcher.kinds(), ElementsAre(Kind::kCurrent, Kind::kPreempting, Kind::kReprieved));
}

TEST_F(PreemptionTest, AnotherLeasesEndReprievesTheVictimHoweverSlowlyItStops) {
  const std::string other = Hold({.parts = {Units(4)}}).record.id;
  const std::string victim = Preemptible(Units(4));
  const Answer<Lease> urgent = Wait({Units(4)}, /*priority=*/1);
  Pass(29);
  slow_to_stop_ = true;
  Release(other);
  EXPECT_FALSE(HasNotice(victim));
  Pass(1);
  stopping_.at(0)();
  EXPECT_TRUE(urgent.Get().ok());
  EXPECT_EQ(EndOf(victim), std::nullopt);
}

TEST_F(PreemptionTest, AWaitNoLongerThanTheGraceTimePreemptsNothingAndSaysSo) {
  const std::string victim = Preemptible(Units(8));
  const Answer<Lease> hasty = Ask({.parts = {Units(1)}, .wait = absl::Seconds(30), .priority = 1});
  EXPECT_FALSE(HasNotice(victim));
  Pass(30);
  EXPECT_THAT(MessageOf(hasty), HasSubstr("To preempt, a request must wait for over 30s."));
}

TEST_F(PreemptionTest, ConstantBorrowingNeitherCallsItOffNorKeepsTheUnits) {
  const std::string victim = Preemptible(Units(4));
  Loan loan = Borrow().Get().value();
  const Answer<Lease> urgent = Wait({Units(8)}, /*priority=*/1);
  for (int second = 1; second < 30; ++second) {
    const Answer<Loan> next = Borrow();
    Pass(1);
    lessor_->Return(loan);
    loan = next.Get().value();
  }
  const Answer<Loan> last = Borrow();
  Pass(1);
  EXPECT_EQ(EndOf(victim), EndReason::kPreempted);
  lessor_->Return(loan);
  EXPECT_TRUE(urgent.Get().ok());
  EXPECT_EQ(ReasonFor(last), "DEVICES_BUSY");
}

TEST_F(PreemptionTest, ALeaseThatIsStillBeingStoredGetsItsNoticeAfterwards) {
  const Answer<Lease> victim = Ask({.parts = {Units(8)}, .preemptible = true});
  const Answer<Lease> urgent = Wait({Units(1)}, /*priority=*/1);
  EXPECT_TRUE(HasNotice(victim.Get().value().record.id));
}

TEST_F(PreemptionTest, ARepeatedRequestPreemptsOnce) {
  Restart(TwoGpus());
  const std::string older = Preemptible(Units(8));
  const std::string younger = Preemptible(Units(8));
  const LeaseRequest request{
      .parts = {Units(8)}, .request_id = "r", .wait = absl::Hours(1), .priority = 1};
  Ask(request);
  Ask(request);
  EXPECT_TRUE(HasNotice(younger));
  EXPECT_FALSE(HasNotice(older));
}

TEST_F(PreemptionTest, NoLeaseYieldsUnitsThatTheRequestsQuotaForbids) {
  Restart(MachineOf({{"cuda", "a"}, {"native_cpu", "b", hal::DeviceType::kCpu}}));
  Hold({.parts = {Units(8, "cuda-a")}});
  const std::string on_cpu = Preemptible(Units(8, "native_cpu-b"));
  SetPolicy({.default_quota = {.by_type = {{hal::DeviceType::kCpu, {.units = 1}}}}});
  const Answer<Lease> urgent = Wait({{.size = UnitCount{2}, .fallback = true}}, /*priority=*/1);
  EXPECT_FALSE(urgent.ready());
  EXPECT_FALSE(HasNotice(on_cpu));
}

}  // namespace
}  // namespace devbroker::server
