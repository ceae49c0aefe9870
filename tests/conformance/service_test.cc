// What a driver process does with the daemon's requests: members, buffers and the call trace.

#include <gmock/gmock.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "tests/conformance/service_fixture.h"

namespace devbroker::conformance {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using TraceTest = ServiceFixture;
using MembersTest = ServiceFixture;

constexpr uint64_t kBuffer = 1;
constexpr uint64_t kResult = 2;

TEST_F(TraceTest, FirstUseThenLaterUses) {
  const uint64_t context = Open(2);
  const Segment data = NewSegment(4096);
  std::ranges::fill(data.As<int32_t>(), 1);
  EXPECT_THAT(TraceOf(Call({context, 0}, WriteOf(kBuffer, data))),
              ElementsAre("queue", "allocation 4096", "write 4096"));
  const wire::Reply added = Call({context, 0}, AddOf(kBuffer, {0, 1024}, 1));
  EXPECT_THAT(TraceOf(added), ElementsAre("launch add_scalar", "finish"));
  EXPECT_GT(added.add_scalar().device_nanoseconds(), 0);
  EXPECT_THAT(TraceOf(Call({context, 1}, AddOf(kBuffer, {0, 1024}, 1))),
              ElementsAre("queue", "launch add_scalar", "finish"));
  EXPECT_THAT(TraceOf(Call({context, 1}, ReadOf(kBuffer, data))), ElementsAre("read 4096"));
  EXPECT_THAT(data.As<int32_t>(), Each(3));
}

TEST_F(TraceTest, AHandleIsAllocatedOncePerContext) {
  const uint64_t first = Open(1);
  const uint64_t second = Open(1);
  const Segment data = NewSegment(400);
  ASSERT_OK(StatusOf(Call({first}, WriteOf(kBuffer, data))));
  std::ranges::fill(data.As<int32_t>(), 7);
  EXPECT_THAT(TraceOf(Call({first}, WriteOf(kBuffer, data))), ElementsAre("write 400"));
  EXPECT_EQ(meter().Read().allocations, 1U);

  std::ranges::fill(data.As<int32_t>(), 8);
  EXPECT_THAT(TraceOf(Call({second}, WriteOf(kBuffer, data))),
              ElementsAre("queue", "allocation 400", "write 400"));
  ASSERT_OK(StatusOf(Call({first}, ReadOf(kBuffer, data))));
  EXPECT_THAT(data.As<int32_t>(), Each(7));
  EXPECT_EQ(Call({first}, WriteOf(kBuffer, NewSegment(401))).failure().reason(),
            reason::kDriverError.name);
}

TEST_F(TraceTest, AKeptResultIsAnAllocationAndScratchIsNot) {
  const uint64_t context = Open(1);
  const Segment input = NewSegment(1000);
  input.memory[5] = input.memory[900] = std::byte{1};
  EXPECT_THAT(TraceOf(Call({context}, KeptAs(kResult, 16, NonzeroOf(input)))),
              ElementsAre("queue", "write 1000", "launch nonzero_mark", "launch nonzero_count",
                          "allocation 16", "launch nonzero_write", "finish"));
}

TEST_F(TraceTest, StagedPiecesAreFoldedAndClearingIsLeftOut) {
  SetBudget(0);
  const uint64_t context = Open(1);
  const Segment input = NewSegment(2'000'000);
  std::ranges::fill(input.memory.first(300'000), std::byte{1});
  // The marks leave about three quarters of the allowance for staging.
  const wire::Reply reply = Call({context}, Into(NewSegment(2'400'000), NonzeroOf(input)));
  EXPECT_THAT(TraceOf(reply), ElementsAre("queue", "write 2000000 x3", "launch nonzero_mark x3",
                                          "launch nonzero_count", "launch nonzero_write x4",
                                          "read 2400000 x4", "finish"));
  const uint64_t held = meter().Read().bytes;
  EXPECT_THAT(TraceOf(Call({context}, WriteOf(kBuffer, NewSegment(1'000'000)))),
              ElementsAre("allocation 1000000", "write 1000000"));
  EXPECT_LT(meter().Read().bytes, held + 1'000'000) << "the write should have cleared a block";
}

TEST_F(TraceTest, AFailedRequestListsWhatItDid) {
  SetBudget(0);
  const wire::Reply reply = Call({Open(1)}, WriteOf(kBuffer, NewSegment(2 << 20)));
  EXPECT_EQ(reply.failure().reason(), reason::kOverBudget.name);
  EXPECT_THAT(TraceOf(reply), ElementsAre("queue"));
}

TEST_F(TraceTest, NothingIsLaunchedForNoElementsOrOutsideTheBuffer) {
  const uint64_t context = Open(1);
  ASSERT_OK(StatusOf(Call({context}, WriteOf(kBuffer, NewSegment(40)))));
  const wire::Reply empty = Call({context}, AddOf(kResult, {0, 0}, 1));
  EXPECT_TRUE(empty.has_add_scalar());
  EXPECT_THAT(TraceOf(empty), IsEmpty());
  constexpr uint64_t kWraps = uint64_t{1} << 62;
  for (const hal::Range range : {hal::Range{0, 11}, {10, 1}, {kWraps, 1}, {0, kWraps + 1}}) {
    const wire::Reply reply = Call({context}, AddOf(kBuffer, range, 1));
    EXPECT_EQ(reply.failure().reason(), reason::kDriverError.name) << range.first;
    EXPECT_THAT(TraceOf(reply), IsEmpty());
  }
}

TEST_F(MembersTest, AddToTheirPartsOfOneBufferAtOnce) {
  constexpr uint64_t kPart = 300'001;
  const uint64_t context = Open(3);
  const Segment data = NewSegment(3 * kPart * sizeof(int32_t));
  ASSERT_OK(StatusOf(Call({context}, WriteOf(kBuffer, data))));
  meter().ArrangeMeeting(3);
  std::vector<uint64_t> jobs;
  for (int round = 0; round < 10; ++round) {
    for (const uint32_t member : {0, 1, 2}) {
      jobs.push_back(Send({context, member}, AddOf(kBuffer, {member * kPart, kPart},
                                                   static_cast<int32_t>(member) + 1)));
    }
  }
  for (const uint64_t job : jobs) ASSERT_OK(StatusOf(Await(job)));
  ASSERT_OK(StatusOf(Call({context, 1}, ReadOf(kBuffer, data))));
  for (const int member : {0, 1, 2}) {
    EXPECT_THAT(data.As<int32_t>().subspan(member * kPart, kPart), Each(10 * (member + 1)));
  }
}

TEST_F(MembersTest, OneMembersRequestsRunInOrder) {
  const Place place{Open(2), 1};
  const Segment data = NewSegment(1 << 20);
  const Segment early = NewSegment(1 << 20);
  const Segment late = NewSegment(1 << 20);
  const hal::Range all{0, 1 << 18};
  for (const uint64_t id :
       {Send(place, WriteOf(kBuffer, data)), Send(place, AddOf(kBuffer, all, 5)),
        Send(place, ReadOf(kBuffer, early)), Send(place, AddOf(kBuffer, all, 2)),
        Send(place, ReadOf(kBuffer, late))}) {
    ASSERT_OK(StatusOf(Await(id)));
  }
  EXPECT_THAT(early.As<int32_t>(), Each(5));
  EXPECT_THAT(late.As<int32_t>(), Each(7));
}

}  // namespace
}  // namespace devbroker::conformance
