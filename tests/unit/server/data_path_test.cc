#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "server/jobs/host_memory.h"
#include "server/jobs/tensor_writer.h"
#include "tests/unit/server/fixtures.h"

namespace devbroker::server {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;

// Lays out a row-major, little-endian tensor as a client would, one element at a time.
std::string AsSent(const std::string& data, const hal::TensorSpec& spec, Layout layout) {
  const size_t width = hal::WidthOf(spec.type());
  const bool complex = spec.type() >= hal::DataType::kComplex64;
  const auto number_width = static_cast<ptrdiff_t>(complex ? width / 2 : width);
  std::string sent(data.size(), 0);
  for (uint64_t index = 0; index < spec.elements(); ++index) {
    uint64_t place = index;
    if (layout.column_major) {
      place = 0;
      uint64_t rest = index;
      for (size_t axis = spec.shape().size(); axis-- > 0; rest /= spec.shape()[axis]) {
        place = place * spec.shape()[axis] + rest % spec.shape()[axis];
      }
    }
    sent.replace(place * width, width, data, index * width, width);
  }
  for (auto at = sent.begin(); layout.big_endian && at != sent.end(); at += number_width) {
    std::reverse(at, at + number_width);
  }
  return sent;
}

TEST(TensorWriter, UndoesAnyLayoutInChunksOfAnySize) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 600; ++trial) {
    hal::Shape shape(random() % 5);
    for (uint64_t& extent : shape) extent = random() % (shape.size() <= 2 ? 150 : 8);
    const hal::TensorSpec spec =
        hal::TensorSpec::Create(hal::DataTypeNumbered(1 + trial % 15).value(), shape).value();
    const Layout layout{random() % 2 == 0, random() % 2 == 0};
    std::string expected(spec.bytes(), 0);
    for (char& byte : expected) byte = static_cast<char>(random());

    const std::string sent = AsSent(expected, spec, layout);
    std::string written(spec.bytes(), 0);
    TensorWriter writer(spec, layout, std::as_writable_bytes(std::span(written)));
    const size_t largest = random() % 2 == 0 ? 20 : sent.size() + 2;
    for (size_t at = 0, size = 0; at < sent.size(); at += size) {
      size = random() % largest;
      ASSERT_TRUE(writer.Append(absl::string_view(sent).substr(at, size)).ok());
    }
    ASSERT_TRUE(writer.Finish().ok());
    ASSERT_TRUE(written == expected) << "trial " << trial << ", " << hal::FormatShape(shape);
  }
}

TEST(TensorWriter, RefusesDataThatDisagreesWithTheShape) {
  std::string memory = "....!";
  TensorWriter writer(hal::TensorSpec::Create(hal::DataType::kInt16, {2}).value(), {},
                      std::as_writable_bytes(std::span(memory)).first(4));
  ASSERT_TRUE(writer.Append("abc").ok());
  EXPECT_TRUE(HasReason(writer.Finish(), reason::kBadTensor));
  EXPECT_TRUE(HasReason(writer.Append("def"), reason::kBadTensor));
  EXPECT_EQ(memory.back(), '!');
}

TEST(HostMemory, ReusesASegmentOnlyForItsOwnerAndOnlyForAWhile) {
  ManualClock clock;
  HostMemory memory(clock, 8 * kMiB);
  const auto take_id = [&](const char* owner) { return memory.Take(owner, kMiB).value()->id(); };
  const uint64_t first = take_id("ann");
  EXPECT_NE(take_id("bob"), first);
  EXPECT_EQ(take_id("ann"), first);
  clock.Advance(absl::Seconds(10));
  EXPECT_NE(take_id("ann"), first);
}

TEST(HostMemory, HoldsEachOwnerToTheQuota) {
  ManualClock clock;
  HostMemory memory(clock, 8 * kMiB);
  std::shared_ptr<Segment> held = memory.Take("ann", 6 * kMiB).value();
  EXPECT_TRUE(HasReason(memory.Take("ann", 2 * kMiB + 1).status(), reason::kLimitExceeded));
  EXPECT_TRUE(memory.Take("ann", 2 * kMiB).ok());
  EXPECT_TRUE(memory.Take("bob", 8 * kMiB).ok());
  held = nullptr;
  EXPECT_TRUE(memory.Take("ann", 8 * kMiB).ok());
}

TEST(HostMemory, LeavesRoomForAWindowBesideAnyInput) {
  ManualClock clock;
  HostMemory memory(clock, 64 * kMiB);
  const auto window_bytes = [&] {
    return memory.Take("ann", 16 * kMiB, HostMemory::Fit::kWindow).value()->memory().size();
  };
  const std::shared_ptr<Segment> most = memory.Take("ann", 61 * kMiB).value();
  EXPECT_EQ(window_bytes(), 3 * kMiB);
  const std::shared_ptr<Segment> rest = memory.Take("ann", 3 * kMiB).value();
  EXPECT_EQ(window_bytes(), 64 << 10);
  EXPECT_TRUE(HasReason(memory.Take("ann", 1).status(), reason::kLimitExceeded));
}

TEST(HostMemory, TheDefaultQuotaFollowsTheCpuDevicesMemory) {
  DriverListing cpu{.backend = "native_cpu", .state = DriverState::kAvailable};
  cpu.devices.push_back({.hardware_id = "a",
                         .type = hal::DeviceType::kCpu,
                         .memory_bytes = 64 * kMiB,
                         .units = std::vector<hal::UnitInfo>(1)});
  EXPECT_EQ(DefaultHostQuota(*MachineOf({}, {cpu})), 32 * kMiB);
  EXPECT_GT(DefaultHostQuota(*MachineOf({})), 32 * kMiB);
}

TEST(Segment, CannotBeResizedByAProcessThatHasIt) {
  const std::unique_ptr<Segment> segment = Segment::Create(kMiB).value();
  EXPECT_NE(ftruncate(segment->fd(), 0), 0);
  EXPECT_NE(ftruncate(segment->fd(), 2 * kMiB), 0);
}

}  // namespace

}  // namespace devbroker::server
