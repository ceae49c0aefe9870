// Budget groups, judged by the memory that the device has really allocated.

#include <algorithm>
#include <random>
#include <vector>

#include "backends/host/budget_group.h"
#include "base/error.h"
#include "tests/conformance/service_fixture.h"

namespace devbroker::conformance {
namespace {

using host::kWorkingAllowance;

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kGroup = 7;

class BudgetTest : public ServiceFixture {
 protected:
  // Bools with a hit at each multiple of `step`.
  Segment NewInput(uint64_t elements, uint64_t step) {
    const Segment input = NewSegment(elements);
    for (uint64_t i = 0; i < elements; i += step) input.memory[i] = std::byte{1};
    return input;
  }

  static uint64_t HitsIn(uint64_t elements, uint64_t step) { return (elements + step - 1) / step; }

  static bool HoldsMultiples(const Segment& rows, uint64_t step) {
    uint64_t expected = 0;
    return std::ranges::all_of(rows.As<uint64_t>(), [&](uint64_t row) {
      return row == std::exchange(expected, expected + step);
    });
  }
};

TEST_F(BudgetTest, OnlyContextsOfOneGroupShareALimit) {
  SetBudget(8 * kMiB);
  const Segment data = NewSegment(6 * kMiB);
  const uint64_t first = Open(1, kGroup);
  const uint64_t second = Open(1, kGroup);
  ASSERT_OK(StatusOf(Call({first}, WriteOf(1, data))));
  EXPECT_EQ(Call({second}, WriteOf(1, data)).failure().reason(), reason::kOverBudget.name);
  for (const uint64_t other : {0, 0, 8}) {
    EXPECT_OK(StatusOf(Call({Open(1, other)}, WriteOf(1, data))));
  }
  Close(first);
  EXPECT_OK(StatusOf(Call({second}, WriteOf(1, data))));
}

TEST_F(BudgetTest, ALoneContextPoolsUntilAnotherJoins) {
  const Segment data = NewSegment(6 * kMiB);
  const uint64_t first = Open(1, kGroup);
  const auto write_and_free = [&] {
    for (uint64_t buffer = 1; buffer <= 3; ++buffer) {
      EXPECT_OK(StatusOf(Call({first}, WriteOf(buffer, data))));
      Free(first, buffer);
    }
  };
  write_and_free();
  EXPECT_EQ(meter().Read().allocations, 1U);
  const uint64_t second = Open(1, kGroup);
  EXPECT_TRUE(meter().AwaitAtMost(kWorkingAllowance));
  Close(second);
  write_and_free();
  EXPECT_EQ(meter().Read().allocations, 2U);
}

TEST_F(BudgetTest, InASharedGroupRequestsAndFreesLeaveLittleIdle) {
  const uint64_t context = Open(1, kGroup);
  Open(1, kGroup);
  const Segment data = NewInput(12 * kMiB, 1000);
  ASSERT_OK(StatusOf(Call({context}, NonzeroOf(data))));
  EXPECT_GT(meter().Read().peak_bytes, 12 * kMiB);
  EXPECT_LE(meter().Read().bytes, kWorkingAllowance);
  ASSERT_OK(StatusOf(Call({context}, WriteOf(1, data))));
  Free(context, 1);
  EXPECT_TRUE(meter().AwaitAtMost(kWorkingAllowance));
}

TEST_F(BudgetTest, ABufferOfTheWholeBudgetMovesWithoutExistingTwice) {
  SetBudget(8 * kMiB);
  const Segment data = NewSegment(8 * kMiB);
  const std::vector contexts = {Open(1, kGroup), Open(1, kGroup)};
  for (size_t move = 0; move < 10; ++move) {
    ASSERT_OK(StatusOf(Call({contexts[move % 2]}, WriteOf(1, data))));
    Free(contexts[move % 2], 1);
  }
  EXPECT_EQ(meter().Read().peak_bytes, 8 * kMiB);
}

TEST_F(BudgetTest, SmallJobsRunBesideOneThatTakesAllItCan) {
  SetBudget(2 * kMiB);
  const uint64_t first = Open(3, kGroup);
  const uint64_t second = Open(2, kGroup);
  const Segment small = NewInput(kMiB, 7);
  meter().ArrangeMeeting(5);
  const uint64_t large = Send({first, 0}, NonzeroOf(NewInput(6 * kMiB, 7)));
  std::vector<uint64_t> jobs;
  for (const Place place : {Place{first, 1}, {first, 2}, {second, 0}, {second, 1}}) {
    jobs.push_back(Send(place, NonzeroOf(small)));
  }
  EXPECT_EQ(Await(large).nonzero().count(), HitsIn(6 * kMiB, 7));
  for (const uint64_t job : jobs) EXPECT_EQ(Await(job).nonzero().count(), HitsIn(kMiB, 7));
  EXPECT_LE(meter().Read().peak_bytes, 2 * kMiB + 5 * kWorkingAllowance);
}

// The marks of both fit, at 4 MiB each, but then neither has room for its result of 1.5 MiB.
TEST_F(BudgetTest, OfTwoJobsInEachOthersWayOneStartsAgain) {
  constexpr uint64_t kElements = 32 * kMiB;
  constexpr uint64_t kStep = 171;
  SetBudget(kElements + 13 * kMiB / 2);
  const uint64_t context = Open(2);
  ASSERT_OK(StatusOf(Call({context}, WriteOf(9, NewInput(kElements, kStep)))));
  meter().ArrangeMeeting(2);
  const std::vector jobs = {Send({context, 0}, KeptAs(0, 2 * kMiB, NonzeroOf(9, kElements))),
                            Send({context, 1}, KeptAs(1, 2 * kMiB, NonzeroOf(9, kElements)))};
  int second_tries = 0;
  for (const uint64_t buffer : {0, 1}) {
    const wire::Reply reply = Await(jobs[buffer]);
    ASSERT_TRUE(reply.nonzero().written()) << StatusOf(reply);
    second_tries += std::ranges::count(TraceOf(reply), "launch nonzero_mark x2") > 0 ? 1 : 0;
    const Segment rows = NewSegment(HitsIn(kElements, kStep) * sizeof(int64_t));
    ASSERT_OK(StatusOf(Call({context}, ReadOf(buffer, rows))));
    EXPECT_TRUE(HoldsMultiples(rows, kStep));
  }
  EXPECT_EQ(second_tries, 1);
}

TEST_F(BudgetTest, WhatFitsAloneSucceedsInACrowd) {
  constexpr uint64_t kBudget = 6 * kMiB;
  constexpr uint64_t kStep = 29;
  SetBudget(kBudget);
  const uint64_t first = Open(3, kGroup);
  const uint64_t second = Open(2, kGroup);
  std::vector<Place> places = {{first, 0}, {first, 1}, {first, 2}, {second, 0}, {second, 1}};
  const Segment input = NewInput(20 * kMiB, kStep);
  const Segment upload = NewSegment(3 * kMiB);
  std::vector<Segment> outputs;
  while (outputs.size() < 4) outputs.push_back(NewSegment(HitsIn(20 * kMiB, kStep) * 8));

  std::mt19937 random(1);
  for (int round = 0; round < 8; ++round) {
    std::ranges::shuffle(places, random);
    std::vector<std::pair<uint64_t, Segment>> jobs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const uint64_t elements = 1 + random() % input.memory.size();
      const Segment rows{outputs[i].id, outputs[i].memory.first(HitsIn(elements, kStep) * 8)};
      std::ranges::fill(rows.memory, std::byte{0xff});
      jobs.emplace_back(
          Send(places[i], Into(rows, NonzeroOf({input.id, input.memory.first(elements)}))), rows);
    }
    ASSERT_OK(StatusOf(Call(places.back(), WriteOf(1, upload))));
    Free(places.back().context, 1);
    for (const auto& [job, rows] : jobs) {
      ASSERT_OK(StatusOf(Await(job)));
      ASSERT_TRUE(HoldsMultiples(rows, kStep));
    }
  }
  // While one context allocates, the other may have its own allowance lying idle.
  EXPECT_LE(meter().Read().peak_bytes, kBudget + (5 + 3) * kWorkingAllowance);
}

}  // namespace
}  // namespace devbroker::conformance
