// Admins' orders, on simulated devices.

#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "tests/unit/health/warden_fixture.h"
#include "tests/unit/inventory/machines.h"

namespace devbroker::server {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

Inventory Machine() {
  return Simulate(R"(
- {id: gpu0, backend: cuda, type: gpu}
- {id: view0, backend: opencl, type: gpu, hardware_id: gpu0}
- {id: gpu1, backend: cuda, type: gpu})");
}

class CordonTest : public WardenFixture {
 protected:
  void SetUp() override { Start(Machine()); }

  void Restart(Inventory inventory = Machine()) {
    Stop();
    Start(std::move(inventory));
  }
  absl::Status Cordon(const std::string& id, const std::string& reason = "bad fan") {
    return Await([&](const auto& done) { warden_->Cordon({id, "root", reason}, done); });
  }
  absl::Status Drain(const std::string& id, std::optional<absl::Duration> deadline) {
    return Await([&](const auto& done) { warden_->Drain({id, "root"}, deadline, done); });
  }
  absl::Status Uncordon(const std::string& id) {
    return Await([&](const auto& done) { warden_->Uncordon(id, done); });
  }
  bool IsActive(const Lease& lease) { return lessor_->CheckActive(lease.record.id).ok(); }
};

TEST_F(CordonTest, ClosesTheHardwareAcrossRestartsUntilItIsLifted) {
  const Lease lease = Acquire("gpu0").value();
  ASSERT_EQ(Cordon("GPU0"), absl::OkStatus());
  for (int run = 0; run < 2; ++run) {
    EXPECT_TRUE(IsActive(lease));
    EXPECT_EQ(HealthOf("gpu0").state, State::kCordoned);
    EXPECT_THAT(HealthOf("gpu0").reason,
                AllOf(HasSubstr("'root'"), HasSubstr("1970-01-01"), HasSubstr("bad fan")));
    EXPECT_THAT(HealthOf("view0").reason, HasSubstr("shares hardware with gpu0"));
    EXPECT_EQ(HealthOf("gpu1").state, State::kReady);
    EXPECT_THAT(Acquire("gpu0").status().ToString(), HasSubstr("bad fan"));
    EXPECT_TRUE(Acquire("gpu0", /*allow_closed=*/true).ok());
    EXPECT_TRUE(warden_->AnyDeviceReady());
    Restart();
  }
  EXPECT_THAT(Uncordon("view0").ToString(), HasSubstr("shares hardware with gpu0"));
  ASSERT_EQ(Uncordon("gpu0"), absl::OkStatus());
  EXPECT_EQ(Uncordon("gpu0"), absl::OkStatus());
  EXPECT_TRUE(Acquire("gpu0").ok());
  Restart();
  EXPECT_EQ(HealthOf("view0").state, State::kReady);
}

TEST_F(CordonTest, AnUnknownDeviceIsRefusedWithASuggestion) {
  for (const absl::Status& status : {Cordon("veiw0"), Drain("veiw0", {}), Uncordon("veiw0")}) {
    EXPECT_EQ(ReasonOf(status), reason::kDeviceNotFound.name);
    EXPECT_THAT(status.ToString(), HasSubstr("did you mean 'view0'?"));
  }
}

TEST_F(CordonTest, IsKeptWhileItsDeviceIsAwayAndCanBeLiftedThen) {
  ASSERT_EQ(Cordon("gpu0"), absl::OkStatus());
  ASSERT_EQ(Cordon("gpu1"), absl::OkStatus());
  Restart(Simulate("devices: []"));
  EXPECT_FALSE(warden_->AnyDeviceReady());
  EXPECT_EQ(Uncordon("GPU1"), absl::OkStatus());
  Adopt(Machine());
  EXPECT_FALSE(Acquire("view0").ok());
  EXPECT_TRUE(Acquire("gpu1").ok());
}

TEST_F(CordonTest, ADrainEndsLeasesOnlyAtItsDeadlineWhichARestartKeeps) {
  const Lease lease = Acquire("view0").value();
  const Lease elsewhere = Acquire("gpu1").value();
  ASSERT_EQ(Drain("gpu0", {}), absl::OkStatus());
  clock_->Advance(absl::Hours(100));
  EXPECT_TRUE(IsActive(lease));

  ASSERT_EQ(Drain("gpu0", absl::Minutes(10)), absl::OkStatus());
  ASSERT_EQ(Cordon("gpu0", "new words"), absl::OkStatus());
  clock_->Advance(absl::Minutes(9));
  Restart();
  Watch(lease);
  clock_->Advance(absl::Seconds(59));
  EXPECT_TRUE(IsActive(lease));
  clock_->Advance(absl::Seconds(1));
  EXPECT_THAT(AwaitEvents(2), ElementsAre(Kind::kDraining, Kind::kEnded));
  EXPECT_EQ(lessor_->Get(lease.record.id)->record.end->reason, EndReason::kDrained);
  EXPECT_TRUE(IsActive(elsewhere));
}

TEST_F(CordonTest, UncordoningCallsOffADrain) {
  const Lease lease = Acquire("gpu0").value();
  Watch(lease);
  ASSERT_EQ(Drain("gpu0", absl::Minutes(1)), absl::OkStatus());
  ASSERT_EQ(Uncordon("gpu0"), absl::OkStatus());
  EXPECT_THAT(AwaitEvents(2), ElementsAre(Kind::kDraining, Kind::kReprieved));
  Restart();
  clock_->Advance(absl::Hours(1));
  EXPECT_TRUE(IsActive(lease));
}

TEST_F(CordonTest, AFailingDiskChangesNothing) {
  const Lease lease = Acquire("gpu0").value();
  ASSERT_EQ(Cordon("gpu1"), absl::OkStatus());
  std::vector<std::string> reasons;
  {
    rlimit limit = {};
    ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &limit), 0);
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    const absl::Cleanup restore = [&] {
      setrlimit(RLIMIT_FSIZE, &limit);
      std::signal(SIGXFSZ, handler);
    };
    const rlimit none = {0, limit.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &none), 0);
    reasons = {ReasonOf(Cordon("gpu0")), ReasonOf(Drain("gpu0", absl::ZeroDuration())),
               ReasonOf(Uncordon("gpu1"))};
  }
  EXPECT_THAT(reasons, testing::Each(std::string(reason::kStoreFailed.name)));
  for (int run = 0; run < 2; ++run) {
    clock_->Advance(absl::Seconds(10));
    EXPECT_TRUE(IsActive(lease));
    EXPECT_EQ(HealthOf("gpu0").state, State::kReady);
    EXPECT_EQ(HealthOf("gpu1").state, State::kCordoned);
    Restart();
  }
}

TEST_F(CordonTest, ConcurrentOrdersLeaveTheLessorAndTheDiskInAgreement) {
  for (int round = 0; round < 3; ++round) {
    std::vector<std::thread> admins;
    admins.reserve(4);
    for (int admin = 0; admin < 4; ++admin) {
      admins.emplace_back([&, admin] {
        for (int turn = 0; turn < 4; ++turn) {
          const bool closes = (admin + turn) % 2 == 0;
          EXPECT_EQ(closes ? Cordon("gpu1", absl::StrCat(admin, ".", turn)) : Uncordon("gpu1"),
                    absl::OkStatus());
        }
      });
    }
    for (std::thread& admin : admins) admin.join();
    const DeviceHealth health = HealthOf("gpu1");
    EXPECT_EQ(Acquire("gpu1").ok(), health.state == State::kReady);
    Restart();
    EXPECT_EQ(HealthOf("gpu1").reason, health.reason);
  }
}

TEST_F(CordonTest, AStoppedWardenTakesNoOrder) {
  warden_->Stop();
  EXPECT_EQ(ReasonOf(Cordon("gpu0")), reason::kShuttingDown.name);
  EXPECT_EQ(ReasonOf(Uncordon("gpu0")), reason::kShuttingDown.name);
}

}  // namespace
}  // namespace devbroker::server
