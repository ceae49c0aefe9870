// The library's sub-devices, contexts and add_scalar, on a real device.

#include <chrono>
#include <csignal>
#include <cstdint>
#include <future>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "devbroker/client.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/library_fixture.h"

namespace devbroker {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::SizeIs;

constexpr uint64_t kMiB = 1 << 20;
constexpr size_t kElements = 1024;

class ContextTest : public DeviceTest {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(DeviceTest::SetUp());
    if (device_.units() < 2) GTEST_SKIP() << "needs a device with two units";
    lease_ = AcquireWithBudget(16 * kMiB);
    root_ = Must(client_->Root(lease_));
  }

  std::vector<SubDevice> Halves() const {
    const uint32_t half = device_.units() / 2;
    return Must(root_->SplitByCounts({half, half}));
  }

  Buffer Ones() const {
    return Must(client_->Upload(HostTensor::Of(std::vector<int32_t>(kElements, 1)), lease_));
  }

  // Adds 1 to ones on each queue in turn, and gives the values.
  std::vector<int32_t> AddOnEach(const std::vector<Target>& queues) const {
    const Buffer buffer = Ones();
    for (const Target& queue : queues) Must(client_->AddScalar(buffer, 1, {.target = queue}));
    return Must(buffer.Download<int32_t>());
  }

  // The lease's calls by name, with a star on each half of a copy between contexts.
  std::string Trace() const {
    return absl::StrJoin(Must(client_->DriverCalls(lease_)), " ",
                         [](std::string* out, const v1::DriverCall& call) {
                           *out += call.call() + (call.between_contexts() ? "*" : "");
                         });
  }

  Lease lease_;
  std::optional<SubDevice> root_;
};

// The three layouts

TEST_F(ContextTest, SeparateContextsCopyThroughTheHost) {
  const std::vector<SubDevice> halves = Halves();
  const Context first = Must(client_->CreateContext({halves[0]}));
  const Context second = Must(client_->CreateContext({halves[1]}));
  EXPECT_THAT(AddOnEach({first.queues()[0], second.queues()[0]}),
              AllOf(SizeIs(kElements), Each(3)));
  EXPECT_EQ(Trace(),
            "partition context context queue allocation write launch finish "
            "read* queue allocation write* launch finish read");
}

TEST_F(ContextTest, SharedContextAllocatesOnce) {
  const Context context = Must(client_->CreateContext(Halves()));
  EXPECT_THAT(AddOnEach(context.queues()), AllOf(SizeIs(kElements), Each(3)));
  EXPECT_EQ(Trace(),
            "partition context queue allocation write launch finish queue launch finish read");
}

TEST_F(ContextTest, FusedContextHasAQueueForTheRootToo) {
  const std::vector<SubDevice> halves = Halves();
  const Context context = Must(client_->CreateContext({*root_, halves[0], halves[1]}));
  EXPECT_THAT(AddOnEach(context.queues()), AllOf(SizeIs(kElements), Each(4)));
  EXPECT_EQ(Trace(),
            "partition context queue allocation write launch finish "
            "queue launch finish queue launch finish read");
  std::vector<std::string> launched_on;
  for (const v1::DriverCall& call : Must(client_->DriverCalls(lease_))) {
    if (call.call() != "launch") continue;
    EXPECT_EQ(call.context_id(), context.id());
    launched_on.push_back(call.sub_device_id());
  }
  EXPECT_THAT(launched_on, ElementsAre("", halves[0].id(), halves[1].id()));
}

// Queues

TEST_F(ContextTest, OneMemberRunsJobsWhileAnotherIsBusy) {
  const Context context = Must(client_->CreateContext(Halves()));
  const Target busy = context.queues()[0];
  const Target idle = context.queues()[1];
  const Buffer behind = Ones();
  const Buffer beside = Ones();
  const std::vector<uint8_t> ones(4 * kMiB, 1);
  const Buffer dense = Must(client_->Upload(HostTensor::Of(ones, {256, 128, 128}), lease_));

  // The coordinates are six times the budget, so the job holds its queue until they are read.
  std::future<absl::StatusOr<v1::Job>> waited;
  std::optional<AddScalarJob> submitted;
  const auto meanwhile = [&](absl::Span<const int64_t>) {
    if (submitted) return absl::OkStatus();
    submitted = Must(client_->SubmitAddScalar(behind, 10, busy));
    waited = std::async(std::launch::async,
                        [&] { return client_->AddScalar(behind, 100, {.target = busy}); });
    for (int i = 0; i < 100; ++i) {
      Must(client_->AddScalar(beside, 1, {.target = idle, .timeout = absl::Seconds(30)}));
    }
    EXPECT_EQ(Outcome(client_->Synchronize(idle, absl::Seconds(30))), "OK");
    EXPECT_EQ(Outcome(client_->Synchronize(busy, absl::Milliseconds(20))), "DEADLINE_EXCEEDED");
    EXPECT_EQ(Must(submitted->Poll()).state(), v1::JOB_STATE_QUEUED);
    EXPECT_EQ(waited.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
    return absl::OkStatus();
  };
  EXPECT_EQ(Must(client_->Nonzero(dense, {.target = busy, .sink = {.on_rows = meanwhile}})).count(),
            ones.size());
  EXPECT_EQ(Outcome(waited.get()), "OK");
  EXPECT_EQ(Must(submitted->Wait()).state(), v1::JOB_STATE_SUCCEEDED);
  EXPECT_THAT(Must(beside.Download<int32_t>()), Each(101));
  EXPECT_THAT(Must(behind.Download<int32_t>()), Each(111));
}

TEST_F(ContextTest, ThreadsThatShareABufferLoseNoAddition) {
  const std::vector<SubDevice> halves = Halves();
  const Context both = Must(client_->CreateContext(halves));
  const Context other = Must(client_->CreateContext({halves[1]}));
  const Buffer buffer = Ones();
  std::vector<std::future<void>> threads;
  for (const Target& queue : {both.queues()[0], both.queues()[1], other.queues()[0]}) {
    threads.push_back(std::async(std::launch::async, [&, queue] {
      for (int i = 0; i < 50; ++i) Must(client_->AddScalar(buffer, 1, {.target = queue}));
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
  EXPECT_THAT(Must(buffer.Download<int32_t>()), Each(151));
}

TEST_F(ContextTest, JobsOnOneBufferKeepTheirOrderAcrossQueues) {
  const Context context = Must(client_->CreateContext(Halves()));
  const std::vector<Target> queues = context.queues();
  const Buffer buffer = Ones();
  Must(client_->AddScalar(buffer, 0, {.target = queues[0]}));
  ASSERT_TRUE(daemon_.PauseDrivers());
  Must(client_->SubmitAddScalar(buffer, -1, queues[0]));
  Job zeros = Must(client_->SubmitNonzero(buffer, Output::kCount, queues[1]));
  Must(client_->SubmitAddScalar(buffer.Window(24, {1000}), 5, queues[0]));
  ASSERT_TRUE(daemon_.ResumeDrivers());
  EXPECT_EQ(Must(client_->Nonzero(buffer, {.target = queues[1]})).count(), 1000);
  EXPECT_EQ(Must(zeros.Wait()).count(), 0);
}

TEST_F(ContextTest, OnlyAMemberHasAQueue) {
  const std::vector<SubDevice> halves = Halves();
  const Context context = Must(client_->CreateContext({*root_}));
  EXPECT_EQ(Outcome(context.QueueOf(*root_)), "OK");
  EXPECT_EQ(Outcome(context.QueueOf(halves[0])), "NOT_IN_CONTEXT");
  const Target forged = Target::OnQueue(lease_.id(), 0, context.id(), halves[0].id());
  EXPECT_EQ(Outcome(client_->AddScalar(Ones(), 1, {.target = forged})), "NOT_IN_CONTEXT");
  EXPECT_EQ(Outcome(client_->Synchronize(forged)), "NOT_IN_CONTEXT");
}

// Lifetimes

TEST_F(ContextTest, ClosingAContextKeepsItsBuffersData) {
  const Buffer buffer = Ones();
  Context context = Must(client_->CreateContext(Halves()));
  const Target queue = context.queues()[1];
  const AddScalarJob job = Must(client_->SubmitAddScalar(buffer, 6, queue));
  EXPECT_EQ(Outcome(context.Close()), "OK");
  EXPECT_EQ(Outcome(context.Close()), "OK");
  EXPECT_EQ(Outcome(job.Wait()), "OK");
  EXPECT_EQ(Outcome(client_->AddScalar(buffer, 1, {.target = queue})), "CONTEXT_NOT_FOUND");
  EXPECT_EQ(Outcome(context.QueueOf(*root_)), "CONTEXT_NOT_FOUND");
  EXPECT_THAT(Must(buffer.Download<int32_t>()), Each(7));
}

TEST_F(ContextTest, RetryWithARequestIdAddsOnce) {
  const Buffer buffer = Ones();
  const AddScalarJob first = Must(client_->SubmitAddScalar(buffer, 1, {}, {.request_id = "once"}));
  const AddScalarJob again = Must(client_->SubmitAddScalar(buffer, 1, {}, {.request_id = "once"}));
  EXPECT_EQ(again.id(), first.id());
  EXPECT_THAT(Must(buffer.Download<int32_t>()), Each(2));
}

TEST_F(ContextTest, ContextsEndWithTheDaemonAndALostCallNamesItsRequestId) {
  const Context context = Must(client_->CreateContext(Halves()));
  const Client hasty =
      Must(Client::Connect(daemon_.address(), {.retry_timeout = absl::Seconds(0)}));
  const SubDevice root = Must(hasty.Root(Target::OnLease(root_->lease_id())));
  daemon_.Stop(SIGKILL);
  const absl::Status lost = root.SplitEqually(1).status();
  EXPECT_EQ(Outcome(lost), "UNAVAILABLE");
  ASSERT_EQ(daemon_.Start(), absl::OkStatus());
  ASSERT_TRUE(Eventually([&] { return client_->Version().ok(); }));
  EXPECT_EQ(Outcome(client_->Synchronize(context.queues()[0])), "CONTEXT_NOT_FOUND");
  EXPECT_THAT(Must(root_->SplitEqually(1, {.request_id = ErrorDetails(lost).at("request_id")})),
              SizeIs(device_.units()));
}

// add_scalar and the trace, which need no split

using AddScalarTest = DeviceTest;

TEST_F(AddScalarTest, WrapsAroundAndKeepsToItsWindow) {
  constexpr int32_t kMax = std::numeric_limits<int32_t>::max();
  const Lease lease = Acquire();
  const std::vector<int32_t> values = {1, kMax, -7, 4};
  const Buffer buffer = Must(client_->Upload(HostTensor::Of(values), lease));
  const v1::Job job = Must(client_->AddScalar(buffer.Window(1, {2}), 2));
  EXPECT_EQ(job.device(), device_.id());
  EXPECT_FALSE(job.simulated());
  EXPECT_THAT(Must(buffer.Download<int32_t>()), ElementsAre(1, -kMax, -5, 4));
}

TEST_F(AddScalarTest, NamesWhatIsWrong) {
  const Lease lease = Acquire();
  const Buffer floats = Must(client_->Upload(HostTensor::Of(std::vector<float>(4)), lease));
  const Buffer numbers = Must(client_->Upload(HostTensor::Of(std::vector<int32_t>(4)), lease));
  EXPECT_EQ(Outcome(client_->AddScalar(floats, 1)), "BAD_TENSOR");
  EXPECT_EQ(Outcome(client_->SubmitAddScalar(numbers.Window(3, {2}), 1)), "BAD_TENSOR");
  EXPECT_EQ(Outcome(client_->AddScalar(Buffer(), 1, {.target = lease})), "BUFFER_NOT_FOUND");
  EXPECT_EQ(Outcome(client_->AddScalar(Buffer(), 1)), "BUFFER_NOT_FOUND");
  EXPECT_EQ(Outcome(client_->AddScalar(numbers, 1, {.target = Target::OnDevice("cpu")})),
            "BAD_REQUEST");
}

TEST_F(AddScalarTest, TraceIsWholeAcrossPages) {
  const Lease lease = Acquire();
  const Buffer buffer = Must(client_->Upload(HostTensor::Of(std::vector<int32_t>(4)), lease));
  for (int i = 0; i < 600; ++i) Must(client_->AddScalar(buffer, 1));
  const std::vector<v1::DriverCall> calls = Must(client_->DriverCalls(lease));
  EXPECT_EQ(std::ranges::count(calls, "launch", &v1::DriverCall::call), 600);
  for (size_t i = 0; i < calls.size(); ++i) ASSERT_EQ(calls[i].number(), i + 1);
}

}  // namespace
}  // namespace devbroker
