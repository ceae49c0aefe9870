// The daemon's side of the driver protocol, against the CPU driver's own program.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "server/drivers/device_driver.h"
#include "server/drivers/reported_calls.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;

// Starts a call, which takes a callback, and waits for its result.
template <typename Result>
Result Await(const auto& start) {
  const auto promise = std::make_shared<std::promise<Result>>();
  start([promise](Result result) { promise->set_value(std::move(result)); });
  return promise->get_future().get();
}

class ProxyTest : public testing::Test {
 protected:
  void TearDown() override { driver_.Stop(); }

  std::shared_ptr<ContextProxy> Open(uint64_t budget_group) {
    return Await<absl::StatusOr<std::shared_ptr<ContextProxy>>>(
               [&](const auto& done) { driver_.OpenContext({{0}}, budget_group, done); })
        .value();
  }

  CallOptions Options() {
    return {.memory_limit = kBudget, .observer = [this](const std::vector<DriverCall>& calls) {
              for (const DriverCall& call : calls) {
                heard_.push_back(absl::StrCat(call.name, ":", call.kernel, ":", call.bytes));
              }
            }};
  }

  absl::Status Write(ContextProxy& context, uint64_t bytes) {
    return Await<absl::Status>(
        [&](const auto& done) { context.WriteBuffer(Options(), buffer_, *segment_, bytes, done); });
  }

  static constexpr uint64_t kBudget = 4 << 20;

  DeviceDriver driver_{DEVBROKER_CPU_DRIVER, "native_cpu-host", {.hardware_id = "host"}};
  const BufferHandle buffer_ = NewBufferHandle();
  const std::unique_ptr<Segment> segment_ = Segment::Create(kBudget).value();
  std::vector<std::string> heard_;
};

TEST_F(ProxyTest, AddsAndHearsOfEveryCall) {
  const std::shared_ptr<ContextProxy> context = Open(0);
  const std::span values(reinterpret_cast<int32_t*>(segment_->memory().data()), 4);
  std::ranges::fill(values, 1);
  ASSERT_EQ(Write(*context, 16), absl::OkStatus());
  const auto time = Await<absl::StatusOr<absl::Duration>>([&](const auto& done) {
    context->AddScalar(Options(), buffer_, {1, 2}, -3, done);
  });
  EXPECT_GT(time.value(), absl::ZeroDuration());
  const auto read = Await<absl::Status>(
      [&](const auto& done) { context->ReadBuffer(Options(), buffer_, 0, *segment_, 16, done); });
  ASSERT_EQ(read, absl::OkStatus());
  EXPECT_THAT(values, ElementsAre(1, -2, -2, 1));
  EXPECT_THAT(heard_, ElementsAre("queue::0", "allocation::16", "write::16", "launch:add_scalar:0",
                                  "finish::0", "read::16"));
}

TEST_F(ProxyTest, HearsOfACallThatItsGroupHasNoRoomFor) {
  const std::shared_ptr<ContextProxy> first = Open(5);
  ASSERT_EQ(Write(*first, kBudget), absl::OkStatus());
  heard_.clear();
  EXPECT_EQ(ReasonOf(Write(*Open(5), kBudget)), reason::kOverBudget.name);
  EXPECT_THAT(heard_, ElementsAre("queue::0"));
}

TEST(ReportedCallsTest, AreBoundedWhateverTheDriverSent) {
  wire::Reply reply;
  reply.add_calls()->set_kind(wire::Call::KIND_UNSPECIFIED);
  for (int i = 0; i < 100; ++i) {
    wire::Call& call = *reply.add_calls();
    call.set_kind(wire::Call::KIND_LAUNCH);
    call.set_kernel("a\n\x1b" + std::string(1000, 'b'));
  }
  const std::vector<DriverCall> calls = CallsIn(reply);
  ASSERT_EQ(calls.size(), kMaxCallsInReply);
  EXPECT_EQ(calls[0].name, "launch");
  EXPECT_EQ(calls[0].kernel, "a??" + std::string(kMaxKernelNameBytes - 3, 'b'));
  EXPECT_EQ(calls[0].repeats, 1U);
}

}  // namespace
}  // namespace devbroker::server
