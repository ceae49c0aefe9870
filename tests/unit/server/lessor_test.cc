// A lease's life, from its grant to its end.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/server/lessor_fixture.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(LessorTest, GrantsAndRefusalsAreStoredWithTheirCandidates) {
  const LeaseRecord lease = Acquire(6);
  const absl::Status refusal = Ask(3).Get().status();
  EXPECT_TRUE(HasReason(refusal, reason::kDevicesBusy));

  const std::vector<Decision> decisions = Decisions();
  ASSERT_EQ(decisions.size(), 2);
  EXPECT_EQ(absl::StrCat(decisions[0].id), DetailsOf(refusal)["decision_id"]);
  EXPECT_EQ(decisions[0].candidates.at(0).reason, "needs 3 units, has 2 free");
  EXPECT_EQ(decisions[1].lease_id, lease.id);
  EXPECT_EQ(decisions[1].candidates.at(0).score, 1500);
  EXPECT_EQ(decisions[1].candidates.at(0).terms.at(1).name, "gpu");
  EXPECT_EQ(decisions[1].candidates.at(0).terms.at(1).points, 500);
}

TEST_F(LessorTest, ALeaseLastsOneTtlFromItsLastRenewal) {
  const LeaseRecord lease = Acquire(8);
  clock_.Advance(absl::Seconds(29));
  ASSERT_TRUE(Renew(Ann(), lease.id).ok());
  clock_.Advance(absl::Seconds(29));
  EXPECT_EQ(FreeUnits(), 0);
  clock_.Advance(absl::Seconds(1));
  EXPECT_EQ(FreeUnits(), 8);
  EXPECT_TRUE(HasReason(Renew(Ann(), lease.id).status(), reason::kLeaseExpired));
}

TEST_F(LessorTest, ALateTimerDoesNotLetAnExpiredLeaseBeRenewed) {
  const LeaseRecord lease = Acquire(8);
  clock_.Skip(absl::Seconds(30));
  EXPECT_TRUE(HasReason(Renew(Ann(), lease.id).status(), reason::kLeaseExpired));
}

TEST_F(LessorTest, OnlyTheOwnerOrAnAdminUsesALease) {
  const LeaseRecord lease = Acquire(1);
  EXPECT_TRUE(HasReason(Renew({"bob"}, lease.id).status(), reason::kNotAllowed));
  EXPECT_TRUE(HasReason(Release(lease.id, {"bob"}).Get().status(), reason::kNotAllowed));
  const Lease ended = Release(lease.id, {"root", true}).Get().value();
  EXPECT_EQ(ended.record.end.value_or(LeaseEnd()).reason, EndReason::kRevoked);
}

TEST_F(LessorTest, AnEndingLeaseKeepsItsUnitsAndARequestWaitsForThem) {
  slow_to_stop_ = true;
  Answer<Lease> released = Release(Acquire(8).id);
  Answer<Lease> next = Ask(8);
  Pass(1);
  EXPECT_EQ(released.Get().value().state, LeaseState::kEnding);
  EXPECT_FALSE(next.ready());
  stopping_.at(0)();
  EXPECT_TRUE(next.Get().ok());
}

TEST_F(LessorTest, ARequestGivesUpOnALeaseThatNeverStops) {
  slow_to_stop_ = true;
  Release(Acquire(8).id);
  Answer<Lease> next = Ask(8);
  clock_.Advance(absl::Seconds(10));
  EXPECT_TRUE(HasReason(next.Get().status(), reason::kDevicesBusy));
}

TEST_F(LessorTest, ARequestIdGivesItsOwnerTheSameLeaseAlsoAfterARestart) {
  Answer<Lease> first = Ask(2, "r");
  const std::string id = Acquire(2, "r").id;
  EXPECT_EQ(first.Get().value().record.id, id);
  EXPECT_NE(Ask(2, "r", "bob").Get().value().record.id, id);
  Restart(MachineOf({{"cuda", "a"}}));
  EXPECT_EQ(Acquire(2, "r").id, id);
  ASSERT_TRUE(Release(id).Get().ok());
  const absl::Status reused = Ask(2, "r").Get().status();
  EXPECT_TRUE(HasReason(reused, reason::kLeaseEnded));
  EXPECT_THAT(std::string(reused.message()), HasSubstr("use a new request id"));
}

TEST_F(LessorTest, FreeUnitsAreGrantedWithoutWaitingForAnEqualDevicesDriver) {
  Restart(TwoGpus());
  slow_to_stop_ = true;
  Release(Acquire(8).id);
  EXPECT_EQ(DeviceOf(Ask(8)), "cuda-b");
}

TEST_F(LessorTest, ABetterDeviceThatIsSlowToComeFreeIsAwaitedOnlyBriefly) {
  Restart(
      MachineOf({{"cuda", "a"}, {.backend = "cuda", .hardware_id = "b", .has_kernels = false}}));
  slow_to_stop_ = true;
  Release(Acquire(8).id);
  Answer<Lease> next = Ask({.parts = {Units(8)}, .wait = absl::Hours(1)});
  Pass(9);
  EXPECT_FALSE(next.ready());
  Pass(1);
  EXPECT_EQ(DeviceOf(next), "cuda-b");
}

TEST_F(LessorTest, AFailingStoreRefusesNewGrantsAndHarmsNoOldOne) {
  const LeaseRecord old = Acquire(2);
  disk_->set_failing(true);
  EXPECT_EQ(ReasonFor(Ask(2, "r")), "STORE_FAILED");
  EXPECT_TRUE(Renew(Ann(), old.id).ok());
  EXPECT_EQ(ReasonFor(Release(old.id)), "STORE_FAILED");
  EXPECT_EQ(FreeUnits(), 6);

  disk_->set_failing(false);
  Pass(1);
  EXPECT_EQ(FreeUnits(), 8);
  EXPECT_TRUE(Ask(2, "r").Get().ok());
}

TEST_F(LessorTest, RenewingDoesNotWaitForTheDisk) {
  const std::string id = Acquire(1).id;
  Restart();
  Answer<Lease> renewed(*disk_);
  lessor_->Renew(Ann(), id, renewed.callback());
  EXPECT_TRUE(renewed.arrived());
}

TEST_F(LessorTest, NobodyHearsOfAnExpiryBeforeItIsStored) {
  const std::string id = Acquire(8, "r").id;
  const Watcher watcher = Watch(id);
  clock_.Advance(absl::Seconds(30));

  Answer<Lease> renewed(*disk_);
  lessor_->Renew(Ann(), id, renewed.callback());
  Answer<Lease> released = Release(id);
  Answer<Lease> repeated = Ask(8, "r");
  EXPECT_FALSE(renewed.arrived() || released.arrived() || repeated.arrived());
  EXPECT_TRUE(HasReason(lessor_->CheckActive(id), reason::kLeaseUnsettled));
  EXPECT_TRUE(HasReason(lessor_->GetActive(Ann(), id).status(), reason::kLeaseUnsettled));
  EXPECT_FALSE(lessor_->Get(id).value().record.end);
  EXPECT_EQ(lessor_->List(0, 9).size(), 1);
  EXPECT_THAT(watcher.kinds(), ElementsAre(Kind::kCurrent));
  EXPECT_TRUE(cause_.ok());

  for (const Answer<Lease>& answer : {renewed, released, repeated}) {
    EXPECT_EQ(ReasonFor(answer), "LEASE_EXPIRED");
  }
  EXPECT_TRUE(HasReason(cause_, reason::kLeaseExpired));
}

TEST_F(LessorTest, AJumpOfTheWallClockMovesNoDeadline) {
  const std::string id = Acquire(1).id;
  clock_.JumpWall(absl::Hours(1000));
  Pass(29);
  EXPECT_EQ(lessor_->Get(id).value().expire_time, clock_.WallNow() + absl::Seconds(1));
  clock_.JumpWall(absl::Hours(-2000));
  Pass(1);
  EXPECT_EQ(EndOf(id), EndReason::kExpired);
}

TEST_F(LessorTest, ALifetimeRunsOnAcrossARestartAndSparesALeaseWithNoTtl) {
  SetPolicy({.max_lifetime = absl::Seconds(40)});
  const std::string id = Acquire(1).id;
  Answer<Lease> endless(*disk_);
  lessor_->Acquire({"root", {Units(1)}}, endless.callback());
  const std::string endless_id = endless.Get().value().record.id;
  Pass(20);
  Restart();
  Pass(19);
  EXPECT_EQ(Renew(Ann(), id).value().lifetime_end_time, clock_.WallNow() + absl::Seconds(1));
  Pass(1);
  EXPECT_EQ(EndOf(id), EndReason::kLifetimeReached);
  Pass(1000);
  EXPECT_EQ(EndOf(endless_id), std::nullopt);
}

TEST_F(LessorTest, ALeaseIsIdleOnlyOnceItsLastUseIsOverHoweverOftenItIsRenewed) {
  const Lease lease = Hold({.parts = {Units(1)}});
  SetPolicy({.idle_timeout = absl::Seconds(10)});
  Activity::Use use = lease.activity->Begin();
  Pass(25);
  use = nullptr;
  Pass(9);
  EXPECT_TRUE(Renew(Ann(), lease.record.id).ok());
  Pass(1);
  EXPECT_EQ(EndOf(lease.record.id), EndReason::kIdle);
}

TEST_F(LessorTest, ChangesOfLabelsBuildOnOneAnotherAndLastOnceAcknowledged) {
  const std::string id = Acquire(1).id;
  const auto relabel = [&](const LabelChange& change) {
    Answer<Lease> changed(*disk_);
    lessor_->Relabel(Ann(), id, change, changed.callback());
    return changed;
  };
  const Answer<Lease> first = relabel({.set = {{"a", "1"}}});
  const Answer<Lease> second = relabel({.set = {{"b", "2"}}, .remove = {"team", "b"}});
  EXPECT_FALSE(first.arrived() || lessor_->Get(id).value().record.labels.contains("a"));
  const std::map<std::string, std::string> expected = {{"a", "1"}, {"b", "2"}};
  EXPECT_EQ(second.Get().value().record.labels, expected);

  LabelChange too_many;
  for (size_t i = 1; i < kMaxLabels; ++i) too_many.set[absl::StrCat(i)] = "";
  EXPECT_EQ(ReasonFor(relabel(too_many)), "BAD_REQUEST");
  disk_->set_failing(true);
  EXPECT_EQ(ReasonFor(relabel({.remove = {"a"}})), "STORE_FAILED");
  EXPECT_EQ(lessor_->Get(id).value().record.labels, expected);
  Restart();
  EXPECT_EQ(lessor_->Get(id).value().record.labels, expected);
}

}  // namespace
}  // namespace devbroker::server
