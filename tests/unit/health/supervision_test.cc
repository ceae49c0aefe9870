// Faults, restarts, quarantine and idleness, with the CPU's real driver behind a script.

#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <fstream>

#include "tests/unit/health/warden_fixture.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Proxy = std::shared_ptr<ContextProxy>;

constexpr const char* kSick = "sick-host";
constexpr const char* kWell = "well-host";
constexpr absl::Duration kMoment = absl::Milliseconds(1);

class SupervisionTest : public WardenFixture {
 protected:
  void SetUp() override {
    Behave("");
    Start(Machine());
  }

  // What the sick device's driver does from now on, before it becomes the real one.
  void Behave(const std::string& commands) {
    std::filesystem::remove(script_);
    std::ofstream(script_) << "#!/bin/sh\necho $$ >> " << folder_ / "pids"
                           << "\n"
                           << commands << "\nexec '" << DEVBROKER_CPU_DRIVER << "'\n";
    std::filesystem::permissions(script_, std::filesystem::perms::owner_all);
  }

  // Two drivers' views of the CPU.
  std::vector<DriverListing> Listings() const {
    const hal::DeviceInfo info{.hardware_id = "host",
                               .memory_bytes = kGiB,
                               .has_kernels = true,
                               .units = std::vector<hal::UnitInfo>(1)};
    DriverListing sick{.backend = "sick",
                       .program = script_,
                       .state = DriverState::kAvailable,
                       .devices = {info},
                       .answered = true};
    DriverListing well = sick;
    well.backend = "well";
    well.program = DEVBROKER_CPU_DRIVER;
    return {sick, well};
  }
  Inventory Machine() const { return {Listings(), 0}; }
  void Rescan(std::vector<DriverListing> drivers) {
    Adopt(Inventory(std::move(drivers), 0, {}, &inventories_.back()));
  }

  // Of every run of the sick device's driver.
  std::vector<pid_t> Pids() const {
    std::ifstream file(folder_ / "pids");
    std::vector<pid_t> pids;
    for (pid_t pid = 0; file >> pid;) pids.push_back(pid);
    return pids;
  }
  static bool IsGone(pid_t pid) { return kill(pid, 0) != 0; }
  void Crash() const { kill(Pids().back(), SIGKILL); }
  void Freeze() const {
    const pid_t pid = Pids().back();
    kill(pid, SIGSTOP);
    siginfo_t info = {};
    ASSERT_EQ(waitid(P_PID, pid, &info, WSTOPPED | WNOWAIT), 0);
  }

  Awaited<Proxy> BeginOpening(const std::string& id) const {
    Awaited<Proxy> opened;
    device(id).driver->OpenContext({{0}}, 0, opened.callback());
    return opened;
  }
  absl::StatusOr<Proxy> Open(const std::string& id = kSick) const { return BeginOpening(id).Get(); }
  absl::Status Write(ContextProxy& context) {
    return Await([&](const auto& done) {
      context.WriteBuffer({.memory_limit = kGiB}, NewBufferHandle(), *segment_, 8, done);
    });
  }

  void Quarantine() {
    policy_.faults_to_quarantine = 1;
    warden_->SetPolicy(policy_);
    ASSERT_TRUE(Open().ok());
    Crash();
    ASSERT_TRUE(Becomes(kSick, State::kQuarantined));
    Settle();
  }
  // Waits for the warden to finish what it is doing.
  void Settle() { warden_->SetPolicy(policy_); }

  const std::filesystem::path script_ = folder_ / "driver";
  const std::unique_ptr<Segment> segment_ = Segment::Create(50'000'000).value();
};

TEST_F(SupervisionTest, ACrashIsToldAndMendedAtOnceAndCostsNothingElse) {
  const Lease lease = Acquire(kSick).value();
  Watch(lease);
  const Proxy sick = Open().value();
  const Proxy well = Open(kWell).value();
  Crash();
  EXPECT_THAT(AwaitEvents(2), ElementsAre(Kind::kDeviceFault, Kind::kDeviceRecovered));
  EXPECT_EQ(HealthOf(kSick).state, State::kReady);
  EXPECT_TRUE(sick->lost());
  EXPECT_EQ(ReasonOf(Write(*sick)), reason::kDeviceLost.name);
  EXPECT_EQ(Write(*Open().value()), absl::OkStatus());
  EXPECT_EQ(Write(*well), absl::OkStatus());
  EXPECT_EQ(lessor_->CheckActive(lease.record.id), absl::OkStatus());
}

TEST_F(SupervisionTest, LaterRestartsBackOffAndJobsWaitForThem) {
  policy_.faults_to_quarantine = 100;
  warden_->SetPolicy(policy_);
  const Lease lease = Acquire(kSick).value();
  Watch(lease);
  ASSERT_TRUE(Open().ok());
  size_t events = 0;
  for (const int milliseconds : {0, 250, 500, 1000, 2000, 4000, 4000}) {
    Crash();
    AwaitEvents(++events);
    Awaited<Proxy> opened = BeginOpening(kSick);
    if (milliseconds > 0) {
      clock_->Advance(absl::Milliseconds(milliseconds) - kMoment);
      EXPECT_FALSE(opened.ready());
      EXPECT_EQ(HealthOf(kSick).state, State::kRecovering);
      EXPECT_THAT(HealthOf(kSick).reason, HasSubstr("SIGKILL"));
      clock_->Advance(kMoment);
    }
    ASSERT_TRUE(opened.Get().ok());
    ASSERT_EQ(AwaitEvents(++events).back(), Kind::kDeviceRecovered);
  }
}

TEST_F(SupervisionTest, ARecoveringDeviceCanBeLeased) {
  ASSERT_TRUE(Open().ok());
  Behave("exec sleep 600");
  Crash();
  ASSERT_TRUE(Becomes(kSick, State::kRecovering));
  EXPECT_TRUE(Acquire(kSick).ok());
}

TEST_F(SupervisionTest, ADriverThatHangsIsKilledAtItsDeadline) {
  Behave("exec sleep 600");
  Awaited<Proxy> opened = BeginOpening(kSick);
  ASSERT_TRUE(Eventually([&] { return !Pids().empty(); }));
  Behave("");
  clock_->Advance(policy_.call_deadline - kMoment);
  EXPECT_EQ(Write(*Open(kWell).value()), absl::OkStatus());
  EXPECT_FALSE(opened.ready());
  clock_->Advance(kMoment);
  const absl::Status lost = opened.Get().status();
  EXPECT_EQ(ReasonOf(lost), reason::kDeviceLost.name);
  EXPECT_THAT(lost.ToString(), HasSubstr("within 30s"));
  EXPECT_TRUE(IsGone(Pids().front()));
  EXPECT_TRUE(Open().ok());
}

TEST_F(SupervisionTest, ALargeCallHasLonger) {
  const Proxy context = Open().value();
  Freeze();
  std::promise<absl::Status> written;
  context->WriteBuffer({.memory_limit = kGiB}, NewBufferHandle(), *segment_, 50'000'000,
                       [&](const absl::Status& status) { written.set_value(status); });
  clock_->Advance(policy_.call_deadline + absl::Seconds(1) - kMoment);
  EXPECT_FALSE(context->lost());
  clock_->Advance(kMoment);
  EXPECT_EQ(ReasonOf(written.get_future().get()), reason::kDeviceLost.name);
}

TEST_F(SupervisionTest, AStoppedDriverIsKilledEvenWithNoCall) {
  const Proxy context = Open().value();
  Freeze();
  clock_->Advance(policy_.call_deadline / 4);
  EXPECT_FALSE(context->lost());
  clock_->Advance(policy_.call_deadline);
  EXPECT_THAT(Write(*context).ToString(), HasSubstr("a signal had stopped it"));
  EXPECT_TRUE(Open().ok());
}

TEST_F(SupervisionTest, FaultsAgeOutOfTheWindow) {
  policy_.faults_to_quarantine = 2;
  warden_->SetPolicy(policy_);
  Watch(Acquire(kSick).value());
  ASSERT_TRUE(Open().ok());
  for (size_t round = 1; round <= 3; ++round) {
    clock_->Advance(policy_.fault_window);
    Crash();
    ASSERT_EQ(AwaitEvents(2 * round).back(), Kind::kDeviceRecovered);
  }
  clock_->Advance(policy_.fault_window - kMoment);
  Crash();
  EXPECT_TRUE(Becomes(kSick, State::kQuarantined));
}

TEST_F(SupervisionTest, AProgramThatHasGoneIsAFaultEachTime) {
  std::filesystem::remove(script_);
  EXPECT_EQ(ReasonOf(Open().status()), reason::kDeviceLost.name);
  EXPECT_EQ(HealthOf(kSick).state, State::kRecovering);
  clock_->Advance(absl::Milliseconds(250));
  EXPECT_EQ(HealthOf(kSick).state, State::kQuarantined);
}

TEST_F(SupervisionTest, AQuarantineOutlastsARestartUntilAProbePasses) {
  const Lease lease = Acquire(kSick).value();
  Quarantine();
  Stop();
  Start(Machine());
  Watch(lease);
  EXPECT_THAT(HealthOf(kSick).reason, HasSubstr("SIGKILL"));
  EXPECT_EQ(ReasonOf(Open().status()), reason::kDeviceQuarantined.name);
  EXPECT_EQ(HealthOf(kWell).state, State::kReady);
  EXPECT_TRUE(Open(kWell).ok());

  clock_->Advance(policy_.probe_interval);
  EXPECT_THAT(AwaitEvents(1), ElementsAre(Kind::kDeviceRecovered));
  EXPECT_EQ(Write(*Open().value()), absl::OkStatus());
  EXPECT_EQ(lessor_->CheckActive(lease.record.id), absl::OkStatus());
  Stop();
  Start(Machine());
  EXPECT_EQ(HealthOf(kSick).state, State::kReady);
}

TEST_F(SupervisionTest, ProbesBackOffUpToACapAndNeverStop) {
  Quarantine();
  EXPECT_THAT(Acquire(kSick).status().ToString(), HasSubstr("quarantined"));
  // With no program a probe fails at once, and one that does run leaves its pid.
  for (const int intervals : {1, 2, 4, 8, 16, 32, 32, 32}) {
    Behave("");
    clock_->Advance(intervals * policy_.probe_interval - kMoment);
    std::filesystem::remove(script_);
    clock_->Advance(kMoment);
  }
  Behave("");
  EXPECT_EQ(HealthOf(kSick).state, State::kQuarantined);
  EXPECT_EQ(Pids().size(), 1U);
  clock_->Advance(32 * policy_.probe_interval);
  EXPECT_TRUE(Becomes(kSick, State::kReady));
  EXPECT_TRUE(Acquire(kSick).ok());
}

TEST_F(SupervisionTest, AProbeThatHangsIsGivenUp) {
  Quarantine();
  Behave("exec sleep 600");
  clock_->Advance(policy_.probe_interval);
  ASSERT_TRUE(Eventually([&] { return Pids().size() == 2; }));
  Behave("");
  EXPECT_EQ(ReasonOf(Open().status()), reason::kDeviceQuarantined.name);
  clock_->Advance(policy_.call_deadline);
  EXPECT_TRUE(Eventually([&] {
    clock_->Advance(absl::Milliseconds(100));
    return HealthOf(kSick).state == State::kReady;
  }));
  EXPECT_TRUE(IsGone(Pids()[1]));
}

TEST_F(SupervisionTest, ReadinessFollowsTheVisibleDevices) {
  std::atomic<bool> ready = false;
  warden_->OnChange([&] { ready = warden_->AnyDeviceReady(); });
  Quarantine();
  EXPECT_TRUE(ready);
  Rescan({Listings().front()});
  EXPECT_FALSE(ready);
  clock_->Advance(policy_.probe_interval);
  EXPECT_TRUE(Eventually([&] { return ready.load(); }));
  warden_->OnChange(nullptr);
}

TEST_F(SupervisionTest, AnIdleDriverIsEndedQuietlyButNotWhileItIsPinned) {
  policy_.faults_to_quarantine = 1;
  policy_.idle_release = absl::Minutes(1);
  warden_->SetPolicy(policy_);
  Proxy pinned = Open().value();
  const Proxy context = pinned->shared_from_this();
  clock_->Advance(absl::Hours(1));
  ASSERT_EQ(Write(*pinned), absl::OkStatus());
  pinned = nullptr;
  clock_->Advance(absl::Minutes(1) - kMoment);
  EXPECT_FALSE(context->lost());

  // It may not go before it has cleared its memory, and nothing new starts until then.
  Freeze();
  clock_->Advance(kMoment);
  EXPECT_EQ(context->Pinned(), nullptr);
  Awaited<Proxy> next = BeginOpening(kSick);
  EXPECT_TRUE(Open(kWell).ok());
  EXPECT_FALSE(next.ready());
  ASSERT_EQ(kill(Pids().front(), SIGCONT), 0);
  EXPECT_EQ(Write(*next.Get().value()), absl::OkStatus());
  EXPECT_TRUE(IsGone(Pids().front()));
  EXPECT_EQ(HealthOf(kSick).state, State::kReady);
}

TEST_F(SupervisionTest, ByDefaultOnlyACpuKeepsItsIdleDriver) {
  std::vector<DriverListing> drivers = Listings();
  drivers.back().devices.front().type = hal::DeviceType::kGpu;
  Rescan(drivers);
  const Proxy cpu = Open().value()->shared_from_this();
  const Proxy gpu = Open(kWell).value()->shared_from_this();
  EXPECT_TRUE(Eventually([&] {
    clock_->Advance(absl::Minutes(1));
    return gpu->lost();
  }));
  EXPECT_FALSE(cpu->lost());
}

TEST_F(SupervisionTest, ARescanEndsOnlyTheDriversOfDevicesThatWentOrChanged) {
  policy_.faults_to_quarantine = 1;
  warden_->SetPolicy(policy_);
  const std::shared_ptr<DeviceDriver> driver = device(kSick).driver;
  const Proxy first = Open().value();
  const Proxy well = Open(kWell).value();
  Rescan({Listings().back()});  // Its program is missing, which proves nothing.
  EXPECT_EQ(Write(*first), absl::OkStatus());

  std::vector<DriverListing> drivers = Listings();
  drivers.front().devices.front().memory_bytes *= 2;
  Rescan(drivers);
  EXPECT_TRUE(first->lost());
  const Proxy second = Open().value();

  drivers.front().devices.clear();
  Rescan(drivers);
  EXPECT_TRUE(second->lost());
  Awaited<Proxy> refused;
  driver->OpenContext({{0}}, 0, refused.callback());
  EXPECT_THAT(refused.Get().status().ToString(), HasSubstr("has gone"));

  Rescan(Listings());
  EXPECT_TRUE(Open().ok());
  EXPECT_EQ(HealthOf(kSick).state, State::kReady);
  EXPECT_EQ(Write(*well), absl::OkStatus());
}

}  // namespace
}  // namespace devbroker::server
