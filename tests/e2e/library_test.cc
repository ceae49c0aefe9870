// The C++ library against a real daemon and real drivers.

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <future>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "devbroker/client.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/library_fixture.h"

namespace devbroker {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

constexpr uint64_t kMiB = 1 << 20;

std::vector<int32_t> RandomBits(size_t size, uint32_t seed) {
  std::minstd_rand random(seed);
  std::vector<int32_t> values(size);
  std::ranges::generate(values, [&] { return random() % 3 == 0; });
  return values;
}

// The coordinates of the hits in a matrix with `columns` columns.
std::vector<int64_t> Argwhere(absl::Span<const int32_t> values, int64_t columns) {
  std::vector<int64_t> coordinates;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i] != 0) coordinates.insert(coordinates.end(), {i / columns, i % columns});
  }
  return coordinates;
}

class LibraryTest : public DeviceTest {
 protected:
  HostTensor Small() const { return HostTensor::Of(small_, {2, 3}); }

  // A small buffer that a job has used, so that it is on the device and the driver is serving.
  Buffer Resident(const Lease& lease) {
    Buffer buffer = Must(client_->Upload(Small(), lease));
    EXPECT_THAT(Must(client_->Nonzero(buffer)).coordinates, ElementsAre(0, 1, 1, 2));
    return buffer;
  }

  // 1 MiB of ones, whose 24 MiB of coordinates are past the budget of AcquireWithBudget(8 MiB).
  Buffer Dense(const Lease& lease) {
    const std::vector<uint8_t> ones(kMiB, 1);
    return Must(client_->Upload(HostTensor::Of(ones, {64, 128, 128}), lease));
  }

  const std::vector<int32_t> small_ = {0, 7, 0, 0, 0, -2};
};

// Jobs that fit in a message

TEST_F(LibraryTest, SmallJobsGoOnAfterARestart) {
  const Lease lease = Acquire();
  EXPECT_EQ(Must(client_->Nonzero(Small(), {.target = lease})).count(), 2);
  daemon_.Stop(SIGKILL);
  ASSERT_EQ(daemon_.Start(), absl::OkStatus());
  EXPECT_EQ(Outcome(client_->Nonzero(Small(), {.target = lease})), "OK");
}

TEST_F(LibraryTest, SmallJobThatTimesOutLeavesTheNextOneItsOwnAnswer) {
  const Lease lease = Acquire();
  const Buffer buffer = Resident(lease);
  ASSERT_TRUE(daemon_.PauseDrivers());
  EXPECT_EQ(Outcome(client_->Nonzero(buffer, {.timeout = absl::Milliseconds(20)})),
            "DEADLINE_EXCEEDED");
  ASSERT_TRUE(daemon_.ResumeDrivers());
  EXPECT_THAT(Must(client_->Nonzero(buffer.Window(0, {6}))).coordinates, ElementsAre(1, 5));
}

// Leases

TEST_F(LibraryTest, LeaseRenewsItselfWhileATransferIsStuck) {
  const Lease lease = Acquire({.ttl = absl::Seconds(2)});
  const int64_t first_expiry = lease.description().expire_time().seconds();
  bool outlived = false;
  const Source stuck = [&](absl::Span<char> into) {
    outlived =
        outlived || Eventually([&] {
          return Must(client_->GetLease(lease.id())).expire_time().seconds() > first_expiry + 2;
        });
    std::ranges::fill(into, 1);
    return into.size();
  };
  const HostTensor tensor(MakeSpec(v1::DATA_TYPE_UINT8, {8 * kMiB}), stuck);
  const Buffer buffer = Must(client_->Upload(tensor, lease));

  EXPECT_TRUE(outlived);
  EXPECT_EQ(Outcome(lease.status()), "OK");
  EXPECT_EQ(Must(client_->Nonzero(buffer, {.output = Output::kCount})).count(), 8 * kMiB);
}

TEST_F(LibraryTest, LeaseIsReleasedOnDestruction) {
  std::string id;
  {
    const Lease lease = Acquire();
    id = lease.id();
    EXPECT_EQ(Outcome(client_->Acquire({.device = device_.id()})), "DEVICES_BUSY");
  }
  EXPECT_EQ(Must(client_->GetLease(id)).end_reason(), v1::END_REASON_RELEASED);
  EXPECT_THAT(Must(client_->Leases()), IsEmpty());
  EXPECT_NE(Acquire().id(), id);
}

TEST_F(LibraryTest, DetachedLeaseOutlivesItsObject) {
  const std::string id = Acquire().Detach();
  EXPECT_EQ(Must(client_->GetLease(id)).state(), v1::LEASE_STATE_ACTIVE);
}

TEST_F(LibraryTest, HolderLearnsOfARevocation) {
  std::promise<absl::Status> lost;
  const Lease lease = Acquire(
      {.ttl = absl::Seconds(2), .on_lost = [&](const absl::Status& why) { lost.set_value(why); }});
  Must(client_->RevokeLease(lease.id()));

  ASSERT_TRUE(Eventually([&] { return !lease.status().ok(); }));
  EXPECT_EQ(Outcome(lost.get_future().get()), "LEASE_ENDED");
  EXPECT_EQ(Outcome(client_->Nonzero(Small(), {.target = lease})), "LEASE_ENDED");
}

TEST_F(LibraryTest, JobsRideOutARestartAndALostBufferSaysSo) {
  const Lease lease = Acquire();
  const Buffer buffer = Resident(lease);
  const std::vector<int32_t> large = RandomBits(2 * kMiB, 5);
  ASSERT_TRUE(daemon_.PauseDrivers());
  Job job = Must(client_->SubmitNonzero(buffer, Output::kCount));
  auto small =
      std::async(std::launch::async, [&] { return client_->Nonzero(Small(), {.target = lease}); });
  auto streamed = std::async(std::launch::async, [&] {
    return client_->Nonzero(HostTensor::Of(large, {2048, 1024}), {.target = lease});
  });
  ASSERT_TRUE(Eventually([&] { return Must(job.Poll()).state() == v1::JOB_STATE_RUNNING; }));
  daemon_.Stop(SIGKILL);
  EXPECT_EQ(Outcome(client_->AddScalar(buffer, 1)), "UNAVAILABLE");
  EXPECT_EQ(Outcome(client_->Synchronize(lease)), "UNAVAILABLE");
  auto upload = std::async(std::launch::async, [&] { return client_->Upload(Small(), lease); });
  auto download = std::async(std::launch::async, [&] { return buffer.Download<int32_t>(); });
  auto addition =
      std::async(std::launch::async, [&] { return client_->SubmitAddScalar(buffer, 1); });

  ASSERT_EQ(daemon_.Start(), absl::OkStatus());
  EXPECT_THAT(Must(small.get()).coordinates, ElementsAre(0, 1, 1, 2));
  EXPECT_TRUE(Must(streamed.get()).coordinates == Argwhere(large, 1024));
  EXPECT_EQ(Must(Must(upload.get()).Download<int32_t>()), small_);
  EXPECT_EQ(Outcome(download.get()), "BUFFER_LOST");
  EXPECT_EQ(Outcome(addition.get()), "BUFFER_LOST");
  EXPECT_EQ(Outcome(client_->Nonzero(buffer)), "BUFFER_LOST");
  EXPECT_EQ(Outcome(job.Wait()), "JOB_NOT_FOUND");
}

TEST_F(LibraryTest, PartsAreGrantedAllOrNone) {
  const Part whole{.device = device_.id()};
  EXPECT_FALSE(client_->AcquireParts({whole, whole}).ok());
  EXPECT_THAT(Must(client_->Leases()), IsEmpty());
  EXPECT_EQ(Acquire().description().partitions(0).units_size(), device_.units());
}

TEST_F(LibraryTest, EachPartHasItsOwnQueue) {
  if (device_.units() < 2) GTEST_SKIP() << "needs two units";
  const Part one{.device = device_.id(), .units = 1};
  const Lease lease = Must(client_->AcquireParts({one, one}));
  const auto& partitions = lease.description().partitions();
  EXPECT_NE(partitions[0].units(0), partitions[1].units(0));
  for (const uint32_t partition : {0, 1}) {
    const Buffer buffer = Must(client_->Upload(Small(), Target::OnQueue(lease.id(), partition)));
    EXPECT_EQ(buffer.description().partition(), partition);
    EXPECT_EQ(Must(client_->Nonzero(buffer)).count(), 2);
  }
  EXPECT_EQ(Outcome(client_->Upload(Small(), Target::OnQueue(lease.id(), 2))), "BAD_REQUEST");
}

// Buffers

TEST_F(LibraryTest, BufferComesBackUnchanged) {
  const Lease lease = Acquire();
  const std::vector<int32_t> values = RandomBits(5 * kMiB + 3, 1);
  const Buffer buffer = Must(client_->Upload(HostTensor::Of(values), lease));
  EXPECT_TRUE(Must(buffer.Download<int32_t>()) == values);
}

TEST_F(LibraryTest, WindowsStartAtAnyElementAndStayInBounds) {
  const Lease lease = Acquire();
  const std::vector<int32_t> values = RandomBits(100'000, 2);
  const Buffer buffer = Must(client_->Upload(HostTensor::Of(values), lease));
  for (const uint64_t offset : {0, 1, 3, 17, 4099, 100'000 - 301 * 37}) {
    EXPECT_EQ(Must(client_->Nonzero(buffer.Window(offset, {301, 37}))).coordinates,
              Argwhere(absl::MakeSpan(values).subspan(offset, 301 * 37), 37))
        << "at offset " << offset;
  }
  for (const uint64_t offset : {uint64_t{99'999}, uint64_t{1} << 62, ~uint64_t{0}}) {
    EXPECT_EQ(Outcome(client_->Nonzero(buffer.Window(offset, {2}))), "BAD_TENSOR") << offset;
  }
}

TEST_F(LibraryTest, KeptResultCanBeDownloadedOrUsedAsAnInput) {
  const Lease lease = Acquire();
  const std::vector<int32_t> values = RandomBits(1000 * 999, 3);
  const std::vector<int64_t> expected = Argwhere(values, 999);
  const NonzeroResult kept = Must(client_->Nonzero(HostTensor::Of(values, {1000, 999}),
                                                   {.target = lease, .output = Output::kBuffer}));

  EXPECT_THAT(kept.shape(), ElementsAre(expected.size() / 2, 2));
  EXPECT_THAT(kept.coordinates, IsEmpty());
  EXPECT_GT(kept.job.device_time().nanos(), 0);
  EXPECT_TRUE(Must(kept.buffer.Download<int64_t>()) == expected);
  EXPECT_EQ(Must(client_->Nonzero(kept.buffer, {.output = Output::kCount})).count(),
            expected.size() - std::ranges::count(expected, 0));
}

TEST_F(LibraryTest, KeptResultPastTheBudgetSaysWhatItNeedsAndLeavesTheLeaseUsable) {
  const Lease lease = AcquireWithBudget(8 * kMiB);
  const Buffer dense = Dense(lease);

  const absl::Status status = client_->Nonzero(dense, {.output = Output::kBuffer}).status();
  EXPECT_EQ(Outcome(status), "OVER_BUDGET");
  EXPECT_THAT(ErrorDetails(status), Contains(Pair("count", absl::StrCat(kMiB))));
  EXPECT_THAT(ErrorDetails(status), Contains(Pair("needed_bytes", absl::StrCat(24 * kMiB))));

  EXPECT_EQ(Must(client_->Nonzero(dense.Window(0, {100}), {.output = Output::kBuffer})).count(),
            100);
  EXPECT_EQ(Must(client_->Nonzero(dense)).coordinates.size(), 3 * kMiB);
}

TEST_F(LibraryTest, FreeingABufferReturnsItsBytesToTheBudget) {
  const Lease lease = AcquireWithBudget(8 * kMiB);
  const std::vector<uint8_t> values(5 * kMiB);
  Buffer first = Must(client_->Upload(HostTensor::Of(values), lease));
  const BufferView view = first.Window(0, {1});
  EXPECT_EQ(Outcome(client_->Upload(HostTensor::Of(values), lease)), "OVER_BUDGET");

  ASSERT_EQ(first.Free(), absl::OkStatus());
  EXPECT_EQ(Outcome(client_->Nonzero(view)), "BUFFER_NOT_FOUND");
  EXPECT_EQ(Outcome(client_->Upload(HostTensor::Of(values), lease)), "OK");
}

TEST_F(LibraryTest, KeptResultNeedsALease) {
  const NonzeroOptions options{.target = Target::OnDevice(device_.id()), .output = Output::kBuffer};
  EXPECT_EQ(Outcome(client_->Nonzero(Small(), options)), "BAD_REQUEST");
}

// Submitted jobs

TEST_F(LibraryTest, SubmittedJobsGiveTheirResultsInAnyOrder) {
  const Lease lease = Acquire();
  const std::vector<int32_t> values = RandomBits(64 * 100, 4);
  const Buffer buffer = Must(client_->Upload(HostTensor::Of(values), lease));
  std::vector<Job> jobs;
  for (uint64_t rows = 1; rows <= 64; ++rows) {
    jobs.push_back(Must(client_->SubmitNonzero(buffer.Window(0, {rows, 100}), Output::kBuffer)));
  }
  for (; !jobs.empty(); jobs.pop_back()) {
    EXPECT_EQ(Must(Must(jobs.back().Wait()).buffer.Download<int64_t>()),
              Argwhere(absl::MakeSpan(values).first(100 * jobs.size()), 100));
  }
}

TEST_F(LibraryTest, CancellingAQueuedJobLeavesItsNeighboursAlone) {
  const Lease lease = Acquire();
  const Buffer buffer = Resident(lease);
  ASSERT_TRUE(daemon_.PauseDrivers());
  Job before = Must(client_->SubmitNonzero(buffer, Output::kCount));
  Job cancelled = Must(client_->SubmitNonzero(buffer, Output::kBuffer));
  Job after = Must(client_->SubmitNonzero(buffer, Output::kCount));

  EXPECT_EQ(Outcome(before.Wait(absl::Milliseconds(20))), "DEADLINE_EXCEEDED");
  EXPECT_EQ(Must(cancelled.Poll()).state(), v1::JOB_STATE_QUEUED);
  EXPECT_EQ(Must(cancelled.Cancel()).state(), v1::JOB_STATE_CANCELLED);
  ASSERT_TRUE(daemon_.ResumeDrivers());

  EXPECT_EQ(Outcome(cancelled.Wait()), "JOB_CANCELLED");
  EXPECT_EQ(Must(before.Wait()).count(), 2);
  const NonzeroResult last = Must(after.Wait());
  EXPECT_EQ(last.count(), 2);
  EXPECT_GT(last.job.queue_time().nanos(), 0);
  EXPECT_EQ(Must(after.Cancel()).state(), v1::JOB_STATE_SUCCEEDED);
}

TEST_F(LibraryTest, CancellingARunningJobDiscardsItsResult) {
  const Lease lease = Acquire();
  const Buffer buffer = Resident(lease);
  ASSERT_TRUE(daemon_.PauseDrivers());
  Job job = Must(client_->SubmitNonzero(buffer, Output::kBuffer));
  ASSERT_TRUE(Eventually([&] { return Must(job.Poll()).state() == v1::JOB_STATE_RUNNING; }));

  Must(job.Cancel());
  ASSERT_TRUE(daemon_.ResumeDrivers());
  EXPECT_EQ(Outcome(job.Wait()), "JOB_CANCELLED");
}

// Drivers that hang or die

TEST_F(LibraryTest, GrantAndRenewalDoNotWaitForAHungDriver) {
  if (device_.units() < 2) GTEST_SKIP() << "needs two units";
  const Part one{.device = device_.id(), .units = 1};
  const Lease first = Must(client_->Acquire(one));
  const Buffer buffer = Resident(first);
  ASSERT_TRUE(daemon_.PauseDrivers());
  Must(client_->SubmitNonzero(buffer, Output::kCount));

  EXPECT_EQ(Outcome(client_->RenewLease(first.id())), "OK");
  EXPECT_EQ(Outcome(client_->AcquireDetached({one})), "OK");
  ASSERT_TRUE(daemon_.ResumeDrivers());
}

TEST_F(LibraryTest, DeadDriverCostsItsJobsAndBuffersButNotTheLease) {
  const Lease lease = Acquire();
  const Buffer buffer = Resident(lease);
  const NonzeroResult kept = Must(client_->Nonzero(buffer, {.output = Output::kBuffer}));
  ASSERT_TRUE(daemon_.PauseDrivers());
  Job job = Must(client_->SubmitNonzero(buffer, Output::kCount));
  ASSERT_TRUE(Eventually([&] { return Must(job.Poll()).state() == v1::JOB_STATE_RUNNING; }));
  ASSERT_TRUE(daemon_.KillDrivers());

  EXPECT_EQ(Outcome(job.Wait()), "DEVICE_LOST");
  EXPECT_EQ(Outcome(client_->Nonzero(buffer)), "BUFFER_LOST");
  EXPECT_EQ(Outcome(kept.buffer.Download<int64_t>()), "BUFFER_LOST");
  EXPECT_TRUE(Resident(lease).valid());
}

// Synchronize

enum class Scope : uint8_t { kQueue, kLease, kDeviceId, kDeviceIndex };

class SynchronizeTest : public LibraryTest, public ::testing::WithParamInterface<Scope> {
 protected:
  Target ScopeOf(const Lease& lease) const {
    if (GetParam() == Scope::kQueue) return Target::OnQueue(lease.id(), 0);
    if (GetParam() == Scope::kLease) return lease;
    if (GetParam() == Scope::kDeviceId) return Target::OnDevice(device_.id());
    return Target::OnDevice(device_.index());
  }
};

TEST_P(SynchronizeTest, WaitsForEarlierWork) {
  const Lease lease = Acquire();
  const Buffer buffer = Resident(lease);
  ASSERT_TRUE(daemon_.PauseDrivers());
  const Job job = Must(client_->SubmitNonzero(buffer, Output::kCount));
  EXPECT_EQ(Outcome(client_->Synchronize(ScopeOf(lease), absl::Milliseconds(50))),
            "DEADLINE_EXCEEDED");
  ASSERT_TRUE(daemon_.ResumeDrivers());

  const v1::SynchronizeResponse done = Must(client_->Synchronize(ScopeOf(lease)));
  const v1::Job finished = Must(job.Poll());
  EXPECT_EQ(done.device(), device_.id());
  EXPECT_EQ(finished.state(), v1::JOB_STATE_SUCCEEDED);
  EXPECT_LE(std::pair(finished.finish_time().seconds(), finished.finish_time().nanos()),
            std::pair(done.finish_time().seconds(), done.finish_time().nanos()));
}

TEST_P(SynchronizeTest, ReportsAnEarlierFailureOnce) {
  const Lease lease = AcquireWithBudget(8 * kMiB);
  const Buffer dense = Dense(lease);
  Must(client_->SubmitNonzero(dense, Output::kBuffer));
  Job next = Must(client_->SubmitNonzero(dense, Output::kCount));

  EXPECT_EQ(Outcome(client_->Synchronize(ScopeOf(lease))), "OVER_BUDGET");
  EXPECT_EQ(Outcome(client_->Synchronize(ScopeOf(lease))), "OK");
  EXPECT_EQ(Must(next.Wait()).count(), kMiB);
}

std::string ScopeName(const ::testing::TestParamInfo<Scope>& scope) {
  constexpr const char* kNames[] = {"Queue", "Lease", "DeviceId", "DeviceIndex"};
  return kNames[static_cast<int>(scope.param)];
}

INSTANTIATE_TEST_SUITE_P(Scopes, SynchronizeTest,
                         ::testing::Values(Scope::kQueue, Scope::kLease, Scope::kDeviceId,
                                           Scope::kDeviceIndex),
                         ScopeName);

TEST_F(LibraryTest, SynchronizeDoesNotRepeatAFailureThatWaitReported) {
  const Lease lease = AcquireWithBudget(8 * kMiB);
  const Buffer dense = Dense(lease);
  EXPECT_EQ(Outcome(Must(client_->SubmitNonzero(dense, Output::kBuffer)).Wait()), "OVER_BUDGET");
  EXPECT_EQ(Outcome(client_->Synchronize(lease)), "OK");
}

// The current device

TEST_F(LibraryTest, CurrentDeviceServesCallsThatNameNone) {
  EXPECT_FALSE(client_->CurrentDevice().has_value());
  EXPECT_EQ(Must(client_->Synchronize()).device(), Must(client_->Select()).selected());

  const v1::ListDevicesResponse inventory = Must(client_->Devices());
  for (const v1::Device& device : inventory.devices()) {
    ASSERT_EQ(client_->SetDevice(device.index()), absl::OkStatus());
    EXPECT_EQ(client_->CurrentDevice()->id(), device.id());
    EXPECT_EQ(Must(client_->Nonzero(Small())).job.device(), device.id());
    EXPECT_EQ(Must(client_->Synchronize()).device(), device.id());
  }
}

TEST_F(LibraryTest, BadDeviceIndexIsAnErrorAndChangesNothing) {
  ASSERT_EQ(client_->SetDevice(device_.id()), absl::OkStatus());
  const int64_t devices = Must(client_->Devices()).devices_size();
  for (const int64_t index : {int64_t{-1}, devices, int64_t{1} << 32}) {
    EXPECT_EQ(Outcome(client_->SetDevice(index)), "BAD_SELECTOR") << index;
    EXPECT_EQ(Outcome(client_->Synchronize(Target::OnDevice(index))), "BAD_SELECTOR") << index;
  }
  EXPECT_EQ(client_->CurrentDevice()->id(), device_.id());
}

TEST_F(LibraryTest, DeviceCountLeavesOutTheCpu) {
  EXPECT_EQ(Must(client_->DeviceCount()),
            Must(client_->Devices()).devices_size() -
                Must(client_->Devices(v1::DEVICE_TYPE_CPU)).devices_size());
}

}  // namespace
}  // namespace devbroker
