// Restarts, reboots, rescans, closures and drains, and what holders hear of them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/server/lessor_fixture.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(LessorTest, ARestartKeepsLeasesAndTokensOnlyRise) {
  const LeaseRecord kept = Acquire(3);
  const LeaseRecord released = Acquire(2);
  ASSERT_TRUE(Release(released.id).Get().ok());
  Restart(MachineOf({{"cuda", "a"}}), /*ended_to_keep=*/0);
  Restart(MachineOf({{"cuda", "z"}, {"cuda", "a"}}));

  const Lease restored = Renew(Ann(), kept.id).value();
  EXPECT_EQ(restored.record.partitions[0].resources.units, kept.partitions[0].resources.units);
  EXPECT_EQ(restored.record.labels, kept.labels);
  EXPECT_EQ(lessor_->NotLeased()[1].second.units.size(), 5);
  EXPECT_TRUE(HasReason(lessor_->Get(released.id).status(), reason::kLeaseNotFound));
  EXPECT_GT(Acquire(1).fencing_token, released.fencing_token);
}

TEST_F(LessorTest, AVanishedDeviceEndsItsLeasesButAFailedDriverDoesNot) {
  const LeaseRecord lease = Acquire(3);
  Restart(MachineOf({}, {{.backend = "cuda", .state = DriverState::kFailed}}));
  EXPECT_TRUE(Renew(Ann(), lease.id).ok());
  Restart(MachineOf({{"cuda", "other"}}));
  EXPECT_EQ(lessor_->Get(lease.id).value().record.end.value_or(LeaseEnd()).reason,
            EndReason::kDeviceGone);
}

using RestartTest = LessorTest;

TEST_F(RestartTest, ADroppedLeaseThatIsStillOnDiskDoesNotTakeItsRequestIdBack) {
  Restart(nullptr, /*ended_to_keep=*/0);
  const std::string dropped = Acquire(1, "again").id;
  ASSERT_TRUE(Release(dropped).Get().ok());
  const std::string second = Acquire(1, "again").id;
  ASSERT_NE(second, dropped);
  Restart();
  EXPECT_EQ(EndOf(dropped), EndReason::kReleased) << "a grant's commit has deleted it";
  EXPECT_EQ(Acquire(1, "again").id, second);
  ASSERT_TRUE(Release(second).Get().ok());
  Restart(nullptr, /*ended_to_keep=*/1);
  EXPECT_THAT(std::string(Ask(1, "again").Get().status().message()), testing::HasSubstr(second));
}

TEST_F(RestartTest, ACrashLoopGivesOneTtlOnce) {
  const std::string id = Acquire(1).id;
  Pass(29);
  for (int crash = 0; crash < 3; ++crash) {
    Restart();
    EXPECT_EQ(EndOf(id), std::nullopt);
    Pass(10);
  }
  EXPECT_EQ(EndOf(id), EndReason::kExpired);
}

TEST_F(RestartTest, ARenewalEarnsAnotherTtlFromTheNextRestart) {
  const std::string id = Acquire(1).id;
  Restart();
  Pass(20);
  ASSERT_TRUE(Renew(Ann(), id).ok());
  Pass(20);
  Restart();
  EXPECT_EQ(lessor_->Get(id).value().expire_time, clock_.WallNow() + absl::Seconds(30));
}

TEST_F(RestartTest, ARenewalThatTheDiskRefusedIsStoredLater) {
  const std::string id = Acquire(1).id;
  Restart();
  Pass(20);
  disk_->set_failing(true);
  ASSERT_TRUE(Renew(Ann(), id).ok());
  disk_->set_failing(false);
  Pass(20);
  Restart();
  EXPECT_EQ(EndOf(id), std::nullopt);
}

TEST_F(RestartTest, ACrashLosesOnlyWhatWasNotAcknowledged) {
  const std::string id = Acquire(3).id;
  const Answer<Lease> released = Release(id);
  const Answer<Lease> granted = Ask(2);
  EXPECT_FALSE(released.arrived() || granted.arrived());
  Restart();
  EXPECT_EQ(EndOf(id), std::nullopt);
  EXPECT_EQ(FreeUnits(), 5);
}

TEST_F(RestartTest, ARebootEndsEveryLease) {
  const std::string id = Acquire(8).id;
  boot_id_ = "second";
  Restart();
  EXPECT_EQ(EndOf(id), EndReason::kRebooted);
  EXPECT_EQ(FreeUnits(), 8);
}

using RescanTest = LessorTest;

TEST_F(RescanTest, LeasesAndLoansFollowTheirDevicesAndWaitersGetNewOnes) {
  const std::string id = Acquire(6).id;
  const Loan loan = Borrow().Get().value();
  const Answer<Lease> waiter = Wait({Units(8)});
  Adopt(MachineOf({{"cuda", "z"}, {"cuda", "a"}}));
  EXPECT_EQ(DeviceOf(waiter), "cuda-z");
  EXPECT_EQ(EndOf(id), std::nullopt);
  const Answer<Lease> rest = Ask(2);
  EXPECT_FALSE(rest.ready());
  lessor_->Return(loan);
  EXPECT_THAT(rest.Get().value().record.partitions[0].resources.units, ElementsAre(6, 7));
}

TEST_F(RescanTest, ADeviceThatShrinksEndsOnlyTheLeasesOfItsLostUnits) {
  const std::string low = Acquire(4).id;
  const Answer<Lease> high = Ask(4);  // It is not yet on disk.
  Adopt(MachineOf({{.backend = "cuda", .hardware_id = "a", .units = 6}}));
  EXPECT_EQ(EndOf(high.Get().value().record.id), EndReason::kDeviceGone);
  EXPECT_EQ(EndOf(low), std::nullopt);
  EXPECT_EQ(FreeUnits(), 2);
}

TEST_F(RescanTest, HardwareIsHeldThroughOneDriverAtATimeEvenIfThatHasFailed) {
  Restart(MachineOf({{"cuda", "a"}, {"opencl", "a"}}));
  const std::string id = Hold({.parts = {Units(1, "cuda-a")}}).record.id;
  EXPECT_THAT(MessageOf(Ask({.parts = {Units(1, "opencl-a")}})),
              HasSubstr("held through another driver, as cuda-a"));
  EXPECT_EQ(ReasonFor(Borrow("opencl-a")), "DEVICES_BUSY");

  Adopt(MachineOf({{"opencl", "a"}}, {{.backend = "cuda", .state = DriverState::kFailed}}));
  EXPECT_THAT(MessageOf(Ask(1)), HasSubstr("its hardware is leased as cuda-a"));
  const Answer<Lease> waiter = Wait({Units(1)});
  Release(id);
  EXPECT_EQ(DeviceOf(waiter), "opencl-a");
}

using ClosureTest = LessorTest;

TEST_F(ClosureTest, AClosedDeviceKeepsItsLeasesAndTakesOnlyAnAdminsNewOnes) {
  const std::string id = Acquire(1).id;
  lessor_->SetClosures({{"cuda-a", "it is cordoned: bad fan"}});
  EXPECT_TRUE(Renew(Ann(), id).ok());
  EXPECT_THAT(MessageOf(Ask(1)), HasSubstr("cuda-a: it is cordoned: bad fan."));
  EXPECT_EQ(ReasonFor(Borrow()), "DEVICES_BUSY");
  const Answer<Lease> waiter = Wait({Units(1)});
  EXPECT_TRUE(Ask({.parts = {{.size = UnitCount{1}, .allow_closed = true}}}).Get().ok());
  EXPECT_FALSE(waiter.ready());
  lessor_->SetClosures({});
  EXPECT_TRUE(waiter.Get().ok());
}

TEST_F(ClosureTest, ADrainEndsLeasesOnlyAtItsDeadlineAndTellsOfEachThatGoes) {
  const std::string first = Acquire(1).id;
  const std::string second = Acquire(1).id;
  const Watcher watcher = Watch(second);
  std::vector<size_t> counts;
  lessor_->WatchHolders("cuda-a", [&](const auto& holders) { counts.push_back(holders->count); });
  lessor_->Drain("cuda-a", "a new fan", std::nullopt);
  Pass(10);
  Release(first);
  lessor_->Drain("cuda-a", "a new fan", After(clock_.Now(), absl::Seconds(5)));
  Pass(4);
  EXPECT_EQ(EndOf(second), std::nullopt);
  Pass(1);
  EXPECT_EQ(EndOf(second), EndReason::kDrained);
  EXPECT_THAT(counts, ElementsAre(2, 1, 0));
  EXPECT_THAT(watcher.kinds(),
              ElementsAre(Kind::kCurrent, Kind::kDraining, Kind::kDraining, Kind::kEnded));
}

TEST_F(ClosureTest, ADrainThatIsCalledOffEndsNothing) {
  const std::string id = Acquire(1).id;
  lessor_->Drain("cuda-a", "a new fan", After(clock_.Now(), absl::Seconds(5)));
  const Watcher late = Watch(id);
  lessor_->CallOffDrain("cuda-a");
  Pass(10);
  EXPECT_EQ(EndOf(id), std::nullopt);
  EXPECT_THAT(late.kinds(), ElementsAre(Kind::kCurrent, Kind::kDraining, Kind::kReprieved));
}

using WatchTest = LessorTest;

TEST_F(WatchTest, AHolderHearsOfItsOwnDevicesFaultsInOrderAndOfItsEndLast) {
  Restart(TwoGpus());
  const std::string id = Acquire(1).id;
  const Watcher watcher = Watch(id);
  lessor_->Announce("cuda-b", Kind::kDeviceFault, "it crashed");
  lessor_->Announce("cuda-a", Kind::kDeviceFault, "it crashed");
  lessor_->Announce("cuda-a", Kind::kDeviceRecovered, "it is back");
  Pass(30);
  lessor_->Announce("cuda-a", Kind::kDeviceFault, "it crashed");
  EXPECT_THAT(watcher.kinds(), ElementsAre(Kind::kCurrent, Kind::kDeviceFault,
                                           Kind::kDeviceRecovered, Kind::kEnded));
  EXPECT_THAT(Watch(id).kinds(), ElementsAre(Kind::kCurrent, Kind::kEnded));
}

TEST_F(WatchTest, AWatcherMayCallTheLessorAndIsNotCalledInsideItself) {
  const std::string id = Acquire(1).id;
  std::vector<Kind> finished;
  lessor_->Watch(Ann(), id, /*tied=*/false, [&](const absl::StatusOr<LeaseEvent>& event) {
    if (event->kind == Kind::kCurrent) lessor_->Drain("cuda-a", "a new fan", std::nullopt);
    finished.push_back(event->kind);
  });
  EXPECT_THAT(finished, ElementsAre(Kind::kCurrent, Kind::kDraining));
}

TEST_F(WatchTest, ALeaseEndsWithTheLastWatcherThatItIsTiedTo) {
  const std::string id = Acquire(1).id;
  lessor_->Withdraw(Watch(id).ticket);
  const Watcher untied = Watch(id);
  const Watcher last = Watch(id, /*tied=*/true);
  lessor_->Withdraw(Watch(id, /*tied=*/true).ticket);
  EXPECT_EQ(EndOf(id), std::nullopt);
  lessor_->Withdraw(last.ticket);
  EXPECT_EQ(EndOf(id), EndReason::kDisconnected);
  EXPECT_THAT(untied.kinds(), ElementsAre(Kind::kCurrent, Kind::kEnded));
}

TEST_F(WatchTest, NobodyCanTieAnothersLease) {
  const std::string id = Acquire(1).id;
  const Answer<LeaseEvent> heard(*disk_);
  lessor_->Withdraw(lessor_->Watch({"bob"}, id, /*tied=*/true, heard.callback()));
  EXPECT_EQ(ReasonFor(heard), "NOT_ALLOWED");
  EXPECT_EQ(EndOf(id), std::nullopt);
}

TEST_F(WatchTest, StoppingTheDaemonDismissesWaitersAndEndsNoTiedLease) {
  const std::string id = Acquire(8).id;
  const Watcher tied = Watch(id, /*tied=*/true);
  const Answer<Lease> waiter = Wait({Units(1)});
  lessor_->Dismiss();
  lessor_->Withdraw(tied.ticket);
  EXPECT_EQ(ReasonFor(waiter), "SHUTTING_DOWN");
  EXPECT_EQ(ReasonFor(Ask(1)), "SHUTTING_DOWN");
  EXPECT_EQ(EndOf(id), std::nullopt);
}

}  // namespace
}  // namespace devbroker::server
