// add_scalar, through the HAL.

#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "tests/conformance/device_test.h"

namespace devbroker::conformance {
namespace {

constexpr int32_t kMax = std::numeric_limits<int32_t>::max();
constexpr int32_t kMin = std::numeric_limits<int32_t>::min();

class AddScalarTest : public DeviceTest {
 protected:
  // All of `values`, after the device has added to some of them.
  absl::StatusOr<std::vector<int32_t>> Add(std::vector<int32_t> values, hal::Range range,
                                           int32_t value) {
    const std::span bytes = std::as_writable_bytes(std::span(values));
    ASSIGN_OR_RETURN(const auto buffer, context().Allocate(bytes.size()));
    RETURN_IF_ERROR(queue().Write(bytes, {buffer.get()}));
    RETURN_IF_ERROR(
        queue().AddScalar({buffer.get(), range.first * sizeof(int32_t)}, range.count, value));
    RETURN_IF_ERROR(queue().Read({buffer.get()}, bytes));
    return values;
  }

  // With random values, and more of them after the range.
  void ExpectOnlyTheRangeChanges(hal::Range range) {
    std::mt19937 random(range.first + range.count);
    std::vector<int32_t> expected(range.first + range.count + 70);
    std::ranges::generate(expected, [&] { return static_cast<int32_t>(random()); });
    const auto value = static_cast<int32_t>(random() | 1);
    ASSERT_OK_AND_ASSIGN(const std::vector<int32_t> actual, Add(expected, range, value));
    for (int32_t& element : std::span(expected).subspan(range.first, range.count)) {
      element = static_cast<int32_t>(int64_t{element} + value);
    }
    const auto wrong = std::ranges::mismatch(actual, expected).in1;
    ASSERT_TRUE(wrong == actual.end()) << "element " << wrong - actual.begin() << ", adding to "
                                       << range.count << " from " << range.first;
  }
};

TEST_F(AddScalarTest, WrapsAround) {
  const std::vector<int32_t> values = {kMax, kMin, -1, 0, kMax, kMin};
  EXPECT_THAT(Add(values, {0, 6}, 1).value(),
              testing::ElementsAre(kMin, kMin + 1, 0, 1, kMin, kMin + 1));
  EXPECT_THAT(Add(values, {0, 6}, -1).value(),
              testing::ElementsAre(kMax - 1, kMax, -2, -1, kMax - 1, kMax));
  EXPECT_THAT(Add(values, {0, 6}, kMin).value(), testing::ElementsAre(-1, 0, kMax, kMin, -1, 0));
  EXPECT_EQ(Add(values, {0, 6}, 0).value(), values);
}

TEST_F(AddScalarTest, EverySmallSizeAtEveryOffset) {
  for (const uint64_t first : {0, 1, 2, 3, 4, 15, 17}) {
    for (uint64_t count = 1; count <= 36; ++count) {
      ASSERT_NO_FATAL_FAILURE(ExpectOnlyTheRangeChanges({first, count}));
    }
  }
}

TEST_F(AddScalarTest, OddSizesAcrossBlocksAndThreads) {
  for (const uint64_t first : {0, 3}) {
    for (const uint64_t count : {1023, 1024, 1025, 1029, 65'535, 65'537, 1'000'003}) {
      ASSERT_NO_FATAL_FAILURE(ExpectOnlyTheRangeChanges({first, count}));
    }
  }
}

TEST_F(AddScalarTest, CountsInTheDeviceTime) {
  ASSERT_OK(Add(std::vector<int32_t>(1 << 18), {0, 1 << 18}, 1).status());
  EXPECT_GT(queue().Finish().value(), absl::ZeroDuration());
  EXPECT_EQ(queue().Finish().value(), absl::ZeroDuration());
}

}  // namespace
}  // namespace devbroker::conformance
