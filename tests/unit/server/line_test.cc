// The line of waiting requests, their claims, and quotas.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "tests/unit/server/lessor_fixture.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using LineTest = LessorTest;

TEST_F(LineTest, RequestsAreServedByPriorityThenArrivalAndHearTheirPlaces) {
  const std::string holder = Acquire(8).id;
  const Answer<Lease> first = Wait({Units(8)});
  std::vector<uint32_t> places;
  std::string cause;
  Answer<Lease> second(*disk_);
  lessor_->Acquire({.owner = "bob", .parts = {Units(8)}, .wait = absl::Hours(1)}, second.callback(),
                   [&](const PlaceInLine& place) {
                     places.push_back(place.position);
                     cause = place.decision.candidates.at(0).reason;
                   });
  const Answer<Lease> urgent = Wait({Units(8)}, /*priority=*/1);
  Release(holder);
  Release(urgent.Get().value().record.id);
  EXPECT_TRUE(first.ready());
  EXPECT_FALSE(second.ready());
  // It is also told when only the cause changes.
  places.erase(std::unique(places.begin(), places.end()), places.end());
  EXPECT_THAT(places, ElementsAre(2, 3, 2, 1));
  EXPECT_EQ(cause, "needs 8 units, has 0 free");
}

TEST_F(LineTest, AWaitEndsOnTimeAndWhatCanNeverFitDoesNotWait) {
  Acquire(8);
  EXPECT_EQ(ReasonFor(Wait({Units(9)})), "NO_DEVICE");
  const Answer<Lease> waiter = Ask({.parts = {Units(1)}, .wait = absl::Seconds(5)});
  Pass(4);
  EXPECT_FALSE(waiter.ready());
  Pass(1);
  EXPECT_EQ(ReasonFor(waiter), "DEVICES_BUSY");
  EXPECT_THAT(MessageOf(waiter), HasSubstr("The wait of 5s is over."));
}

TEST_F(LineTest, AStreamOfSmallRequestsDoesNotStarveALargeOne) {
  const std::array small = {Acquire(1).id, Acquire(1).id, Acquire(1).id};
  const Answer<Lease> large = Wait({Units(8)});
  for (const std::string& id : small) {
    EXPECT_FALSE(large.ready());
    EXPECT_THAT(MessageOf(Ask(1)), HasSubstr("it is kept for request 1 in line"));
    Release(id);
  }
  EXPECT_TRUE(large.Get().ok());
}

TEST_F(LineTest, AClaimIsForTheFreestDeviceAndAfterFiveMinutesForAll) {
  Restart(TwoGpus());
  Hold({.parts = {Units(1, "cuda-a")}});
  const Lease on_b = Hold({.parts = {Units(2, "cuda-b")}});
  const Answer<Lease> large = Wait({Units(8)});
  Pass(299);
  const Answer<Lease> small = Ask(1);
  EXPECT_EQ(DeviceOf(small), "cuda-b");
  Pass(1);
  EXPECT_EQ(ReasonFor(Ask(1)), "DEVICES_BUSY");
  Release(on_b.record.id);
  Release(small.Get().value().record.id);
  EXPECT_EQ(DeviceOf(large), "cuda-b");
}

TEST_F(LineTest, AHigherPriorityIgnoresAClaimAndAJobMayBorrowIt) {
  Acquire(1);
  const Answer<Lease> large = Wait({Units(8)});
  EXPECT_TRUE(Ask({.parts = {Units(1)}, .priority = 1}).Get().ok());
  EXPECT_EQ(Borrow().Get().value().resources.units.size(), 6);
  const std::vector<Part> parts = {Units(1)};
  EXPECT_EQ(lessor_->Preview("ann", parts).at(0).selected, "");
}

TEST_F(LineTest, ACancelledRequestTakesItsClaimWithIt) {
  Acquire(1);
  const Answer<Lease> large = Wait({Units(8)});
  const Answer<Lease> small = Wait({Units(7)});
  EXPECT_FALSE(small.ready());
  lessor_->Withdraw(large.ticket);
  EXPECT_EQ(ReasonFor(large), "JOB_CANCELLED");
  EXPECT_TRUE(small.Get().ok());
}

TEST_F(LineTest, PartsAreGrantedAllOrNoneAndOneThatFitsClaimsOnlyItsOwnUnits) {
  Restart(TwoGpus());
  const Lease holder = Hold({.parts = {Units(8, "cuda-b")}});
  const std::vector<Part> parts = {Units(6, "cuda-a"), Units(1, "cuda-b")};
  EXPECT_EQ(ReasonFor(Ask({.parts = parts})), "DEVICES_BUSY");
  const Answer<Lease> both = Wait(parts);
  EXPECT_EQ(FreeUnits(), 8);
  EXPECT_EQ(ReasonFor(Ask(3)), "DEVICES_BUSY");
  EXPECT_EQ(DeviceOf(Ask(2)), "cuda-a");
  Release(holder.record.id);
  EXPECT_EQ(both.Get().value().record.partitions.size(), 2);
}

TEST_F(LineTest, JobsThatTakeTurnsOnItsDevicesDoNotStarveARequestOfSeveralParts) {
  Restart(TwoGpus());
  const Loan on_a = Borrow("cuda-a").Get().value();
  const Answer<Lease> both = Ask({.parts = {Units(1, "cuda-a"), Units(1, "cuda-b")}});
  const Answer<Loan> on_b = Borrow("cuda-b");
  EXPECT_FALSE(on_b.ready());
  lessor_->Return(on_a);
  EXPECT_TRUE(both.Get().ok());
  EXPECT_EQ(on_b.Get().value().resources.units.size(), 7);
}

TEST_F(LineTest, ARepeatOfAWaitingRequestClaimsNothingMoreAndGetsTheSameLease) {
  Restart(TwoGpus());
  const Lease on_a = Hold({.parts = {Units(1, "cuda-a")}});
  Hold({.parts = {Units(2, "cuda-b")}});
  const LeaseRequest request{.parts = {Units(8)}, .request_id = "r", .wait = absl::Hours(1)};
  const Answer<Lease> first = Ask(request);
  const Answer<Lease> repeat = Ask(request);
  EXPECT_EQ(DeviceOf(Ask(1)), "cuda-b");
  Release(on_a.record.id);
  EXPECT_EQ(first.Get().value().record.id, repeat.Get().value().record.id);
}

TEST_F(LineTest, AWaitingRequestIsAnsweredWhenItsRepeatIsGranted) {
  Restart(TwoGpus());
  Hold({.parts = {Units(8, "cuda-a")}});
  const Answer<Lease> first =
      Ask({.parts = {Units(8, "cuda-a")}, .request_id = "r", .wait = absl::Hours(1)});
  const std::string id = Acquire(8, "r").id;
  Pass(0);
  EXPECT_EQ(first.Get().value().record.id, id);
}

using QuotaTest = LessorTest;

TEST_F(QuotaTest, EachLimitBindsAndNamesItself) {
  Restart(MachineOf({{"cuda", "a"}, {"native_cpu", "b", hal::DeviceType::kCpu}}));
  Acquire(2);
  const auto refusal = [&](const Quota& quota) {
    SetPolicy({.default_quota = quota});
    const Answer<Lease> answer = Ask(2);
    EXPECT_EQ(ReasonFor(answer), "QUOTA_EXCEEDED");
    return MessageOf(answer);
  };
  EXPECT_THAT(refusal({.leases = 1}), HasSubstr("has 1 lease of a quota of 1 lease"));
  EXPECT_THAT(refusal({.in_all = {.units = 3}}), HasSubstr("has 2 units of a quota of 3 units"));
  EXPECT_THAT(refusal({.in_all = {.memory = 3 * kGiB}}), HasSubstr("quota of 3 GiB of memory"));
  EXPECT_THAT(refusal({.by_type = {{hal::DeviceType::kGpu, {.units = 3}}}}),
              HasSubstr("quota of 3 gpu units"));
  EXPECT_TRUE(Ask({.parts = {Units(8, "native_cpu-b")}}).Get().ok());
  EXPECT_TRUE(Ask(3, "", "bob").Get().ok());
}

TEST_F(QuotaTest, AnOwnersQuotaReplacesTheDefaultAndLoweringItEndsNoLease) {
  const std::string id = Acquire(4).id;
  policy_.default_quota.in_all.units = 1;
  policy_.quotas["bob"].leases = 1;
  SetPolicy(policy_);
  EXPECT_TRUE(Renew(Ann(), id).ok());
  EXPECT_TRUE(Ask(4, "", "bob").Get().ok());
}

TEST_F(QuotaTest, ARequestWaitsForRoomInItsQuotaAndClaimsNothing) {
  policy_.quotas["ann"].in_all.units = 6;
  SetPolicy(policy_);
  const std::string id = Acquire(2).id;
  EXPECT_EQ(ReasonFor(Wait({Units(7)})), "QUOTA_EXCEEDED");
  const Answer<Lease> waiter = Wait({Units(6)});
  EXPECT_TRUE(Ask(2, "", "bob").Get().ok());
  EXPECT_FALSE(waiter.ready());
  Release(id);
  EXPECT_TRUE(waiter.Get().ok());
}

TEST_F(QuotaTest, ALeaseThatIsSlowToStopNoLongerCounts) {
  SetPolicy({.default_quota = {.leases = 1}});
  const std::string id = Acquire(1).id;
  const Answer<Lease> waiter = Wait({Units(1)});
  slow_to_stop_ = true;
  Release(id);
  EXPECT_TRUE(waiter.ready());
}

TEST_F(QuotaTest, ALeaseWhoseDriverHasFailedStillCounts) {
  SetPolicy({.default_quota = {.in_all = {.units = 8}}});
  Acquire(8);
  Adopt(MachineOf({{"hip", "b"}}, {{.backend = "cuda", .state = DriverState::kFailed}}));
  EXPECT_EQ(ReasonFor(Ask(1)), "QUOTA_EXCEEDED");
}

}  // namespace
}  // namespace devbroker::server
