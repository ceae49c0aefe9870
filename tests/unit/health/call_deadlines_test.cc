#include "server/drivers/call_deadlines.h"

#include <gtest/gtest.h>

#include <limits>

namespace devbroker::server {
namespace {

constexpr absl::Duration kBase = absl::Seconds(30);
constexpr uint64_t kSecondOfBytes = 50'000'000;

Instant At(int seconds) { return After(Instant(), absl::Seconds(seconds)); }

TEST(CallDeadlinesTest, GrowWithTheBytes) {
  CallDeadlines deadlines;
  EXPECT_FALSE(deadlines.Earliest(kBase));
  const CallWeight weight{LaneOf(1, 0), 100 * kSecondOfBytes};
  deadlines.Begin(1, weight, At(5));
  EXPECT_EQ(deadlines.Earliest(kBase)->due, At(135));
  EXPECT_EQ(deadlines.Earliest(kBase)->Length(), "2m10s");
  deadlines.End(1, weight, At(6));
  EXPECT_FALSE(deadlines.Earliest(kBase));

  deadlines.Begin(2, {.bytes = std::numeric_limits<uint64_t>::max()}, At(0));
  EXPECT_GT(deadlines.Earliest(kBase)->due, At(1'000'000));
}

TEST(CallDeadlinesTest, WaitingInALaneDoesNotCount) {
  CallDeadlines deadlines;
  const CallWeight weight{LaneOf(1, 0)};
  for (int id = 1; id <= 10; ++id) deadlines.Begin(id, weight, At(0));
  for (int id = 1; id <= 10; ++id) {
    EXPECT_EQ(deadlines.Earliest(kBase)->due, At(29 * (id - 1) + 30));
    deadlines.End(id, weight, At(29 * id));
  }
}

TEST(CallDeadlinesTest, ACallMayWaitForALaterOneOfItsBudgetGroupOnly) {
  CallDeadlines deadlines;
  deadlines.Begin(1, {LaneOf(1, 7)}, At(0));
  deadlines.Begin(2, {LaneOf(7, 0), 500 * kSecondOfBytes}, At(1));
  EXPECT_EQ(deadlines.Earliest(kBase)->due, At(30));
  const CallWeight neighbour{LaneOf(2, 7), 100 * kSecondOfBytes};
  deadlines.Begin(3, neighbour, At(1));
  deadlines.End(3, neighbour, At(90));
  EXPECT_EQ(deadlines.Earliest(kBase)->due, At(130));
}

TEST(CallDeadlinesTest, BusyNeighboursDoNotHideAHang) {
  CallDeadlines deadlines;
  deadlines.Begin(1, {LaneOf(1, 7)}, At(0));
  const CallWeight neighbour{LaneOf(2, 7), kSecondOfBytes};
  for (int id = 2; id < 100; ++id) {
    deadlines.Begin(id, neighbour, At(id));
    deadlines.End(id, neighbour, At(id + 1));
  }
  EXPECT_EQ(deadlines.Earliest(kBase)->due, At(31));
}

}  // namespace
}  // namespace devbroker::server
