// A member's kernels run on all of its units and on no other, judged by the time that each of the
// process's threads spends on a processor.

#include <gmock/gmock.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "tests/conformance/device_test.h"

namespace devbroker::opencl {
namespace {

// The nanoseconds that each other thread has run. Empty if the system does not tell.
std::map<pid_t, uint64_t> ThreadTimes() {
  std::map<pid_t, uint64_t> times;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const pid_t thread = std::stoi(task.path().filename());
    uint64_t time = 0;
    std::ifstream(task.path() / "schedstat") >> time;
    if (thread != gettid() && time != 0) times[thread] = time;
  }
  return times;
}

class UnitsTest : public conformance::DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    if (device().info().type != hal::DeviceType::kCpu || AllUnits().size() < 2) {
      GTEST_SKIP() << "This test needs a CPU device with two units.";
    }
    if (ThreadTimes().empty()) GTEST_SKIP() << "This system does not tell a thread's time.";
  }

  // The threads that take a real part in a member's kernels.
  static absl::StatusOr<std::set<pid_t>> WorkersOf(const hal::UnitSet& units) {
    constexpr uint64_t kElements = 1 << 24;
    ASSIGN_OR_RETURN(const auto context, device().CreateContext({units}));
    ASSIGN_OR_RETURN(const auto buffer, context->Allocate(kElements * sizeof(int32_t)));
    ASSIGN_OR_RETURN(const auto queue, context->CreateQueue(0));
    RETURN_IF_ERROR(queue->Clear(*buffer));
    RETURN_IF_ERROR(queue->AddScalar({buffer.get()}, kElements, 1));  // This may compile.
    RETURN_IF_ERROR(queue->Finish().status());

    std::map<pid_t, uint64_t> before = ThreadTimes();
    for (int round = 0; round < 8; ++round) {
      RETURN_IF_ERROR(queue->AddScalar({buffer.get()}, kElements, 1));
    }
    RETURN_IF_ERROR(queue->Finish().status());
    std::map<pid_t, uint64_t> spent = ThreadTimes();
    uint64_t most = 0;
    for (auto& [thread, time] : spent) most = std::max(most, time -= before[thread]);
    std::set<pid_t> workers;
    for (const auto& [thread, time] : spent) {
      if (time > most / 5) workers.insert(thread);
    }
    return workers;
  }
};

TEST_F(UnitsTest, AMemberUsesTheThreadsOfItsUnitsAndNoOthers) {
  const hal::UnitSet all = AllUnits();
  ASSERT_OK_AND_ASSIGN(std::set<pid_t> first, WorkersOf({all.front()}));
  ASSERT_OK_AND_ASSIGN(const std::set<pid_t> last, WorkersOf({all.back()}));
  const size_t threads = first.size() + last.size();
  first.insert(last.begin(), last.end());
  EXPECT_EQ(first.size(), threads) << "two units share a thread";
  if (all.size() > 2) {  // Otherwise these two are the undivided device.
    ASSERT_OK_AND_ASSIGN(const std::set<pid_t> both, WorkersOf({all.front(), all.back()}));
    EXPECT_EQ(both, first);
  }
}

TEST_F(UnitsTest, AnExclusiveUnitsThreadsAreTiedToItsCore) {
  if (device().info().compute_enforcement != hal::Enforcement::kExclusive) {
    GTEST_SKIP() << "This device does not claim to pin its threads.";
  }
  const uint32_t unit = AllUnits().back();
  ASSERT_OK_AND_ASSIGN(const std::set<pid_t> workers, WorkersOf({unit}));
  std::set<uint32_t> cpus;
  for (const pid_t thread : workers) {
    cpu_set_t allowed;
    ASSERT_EQ(sched_getaffinity(thread, sizeof(allowed), &allowed), 0);
    for (uint32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) cpus.insert(cpu);
    }
  }
  EXPECT_THAT(cpus, testing::UnorderedElementsAreArray(device().info().units[unit].cpus));
}

// Each width of launch deals its work groups out in its own way.
TEST_F(UnitsTest, AMemberOfAllUnitsButOneGivesTheRightRows) {
  hal::UnitSet units = AllUnits();
  units.erase(units.begin());
  ASSERT_OK_AND_ASSIGN(const auto context, device().CreateContext({units}));
  ASSERT_OK_AND_ASSIGN(const auto queue, context->CreateQueue(0));
  conformance::Harness harness(*context, *queue);
  for (const uint64_t tiles : {1, 2, 3, 7, 8, 23}) {
    const hal::Shape shape = {tiles, 181, 181};
    const auto input = conformance::RandomInput(hal::DataType::kInt16, tiles * 181 * 181, 0.3);
    EXPECT_OK(harness.Check(input, shape)) << tiles;
    EXPECT_OK(harness.Check(input, shape, {.offset = 3, .piece = 4 * hal::kMarkAlignment}));
  }
  EXPECT_OK(queue->Finish().status());
}

// Under PoCL these overlap in the way that backends/opencl/priming.h describes. The last two are
// cut into rounds, and each round into a part for each unit.
TEST_F(UnitsTest, EverWiderLaunchesRunBesideAnotherMembers) {
  constexpr uint64_t kMost = uint64_t{1} << 26;
  constexpr uint64_t kOthers = kMost / 8;
  hal::UnitSet units = AllUnits();
  const hal::UnitSet other = {units.front()};
  units.erase(units.begin());
  ASSERT_OK_AND_ASSIGN(const auto context, device().CreateContext({units, other}));
  ASSERT_OK_AND_ASSIGN(const auto queue, context->CreateQueue(0));
  ASSERT_OK_AND_ASSIGN(const auto busy, context->CreateQueue(1));
  ASSERT_OK_AND_ASSIGN(const auto buffer, context->Allocate(kMost * sizeof(int32_t)));
  ASSERT_OK_AND_ASSIGN(const auto others, context->Allocate(kOthers * sizeof(int32_t)));
  ASSERT_OK(queue->Clear(*buffer));
  ASSERT_OK(queue->Finish().status());
  const std::vector<uint64_t> sizes = {kMost / 4, kMost / 3, kMost / 2, kMost / 2 + 1, kMost};
  for (const uint64_t elements : sizes) {
    for (int i = 0; i < 8; ++i) ASSERT_OK(busy->AddScalar({others.get()}, kOthers, 1));
    ASSERT_OK(queue->AddScalar({buffer.get()}, elements, 1));
    ASSERT_OK(queue->Finish().status());
    ASSERT_OK(busy->Finish().status());
  }

  std::vector<int32_t> values(kMost);
  ASSERT_OK(queue->Read({buffer.get()}, std::as_writable_bytes(std::span(values))));
  auto from = values.begin();
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto to = values.begin() + static_cast<ptrdiff_t>(sizes[i]);
    EXPECT_EQ(std::count(from, to, sizes.size() - i), to - from) << "below " << sizes[i];
    from = to;
  }
}

}  // namespace
}  // namespace devbroker::opencl
