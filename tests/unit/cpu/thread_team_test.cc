#include "backends/cpu/thread_team.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <latch>
#include <set>

#include "base/error.h"

namespace devbroker::cpu {
namespace {

constexpr uint64_t kTask = ThreadTeam::kTaskBytes;

CpuList OwnCpus() { return AffinityOf(pthread_self()).value(); }

auto ThreadCount() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

void Nothing(uint64_t /*begin*/, uint64_t /*end*/) {}

TEST(ThreadTeamTest, CoversEveryByteOnce) {
  ThreadTeam team(OwnCpus());
  for (uint64_t bytes = 0; bytes < 200 * kTask; bytes += kTask / 2 + bytes % 3 + 1) {
    std::vector<std::atomic<uint64_t>> covered((bytes + kTask - 1) / kTask);
    ASSERT_TRUE(team.Share(bytes, [&](uint64_t begin,
                                      uint64_t end) { covered.at(begin / kTask) += end - begin; })
                    .ok());
    for (uint64_t task = 0; task < covered.size(); ++task) {
      ASSERT_EQ(covered[task], std::min(kTask, bytes - task * kTask)) << bytes;
    }
  }
}

TEST(ThreadTeamTest, ASmallJobStartsNoThread) {
  const auto before = ThreadCount();
  ThreadTeam team(OwnCpus());
  ASSERT_TRUE(team.Share(3 * kTask, Nothing).ok());
  EXPECT_LE(ThreadCount(), before);
}

TEST(ThreadTeamTest, EachWorkerHasACpuToItself) {
  const CpuList cpus = OwnCpus();
  if (cpus.size() < 2) GTEST_SKIP() << "This test needs two CPUs.";
  ThreadTeam team(cpus);
  std::latch everyone(std::ssize(cpus));
  std::vector<CpuList> affinities(cpus.size());
  // Each of the first tasks holds its thread until all have started.
  const auto record = [&](uint64_t begin, uint64_t /*end*/) {
    if (begin / kTask >= cpus.size()) return;
    affinities[begin / kTask] = OwnCpus();
    everyone.arrive_and_wait();
  };
  ASSERT_TRUE(team.Share(8 * cpus.size() * kTask, record).ok());
  ASSERT_EQ(std::erase(affinities, cpus), 1U) << "the caller may use any of the team's CPUs";
  std::set<uint32_t> used;
  for (const CpuList& affinity : affinities) {
    ASSERT_THAT(affinity, testing::ElementsAre(testing::AnyOfArray(cpus)));
    EXPECT_TRUE(used.insert(affinity.front()).second);
  }
}

TEST(ThreadTeamTest, TheCallerFollowsTheTeamInUseAndIsThenSetFree) {
  const CpuList cpus = OwnCpus();
  if (cpus.size() < 2) GTEST_SKIP() << "This test needs two CPUs.";
  {
    ThreadTeam first({cpus.front()});
    ThreadTeam last({cpus.back()});
    for (ThreadTeam* team : {&first, &last, &first}) {
      const CpuList expected = {team == &first ? cpus.front() : cpus.back()};
      const auto check = [&](uint64_t /*begin*/, uint64_t /*end*/) {
        EXPECT_EQ(OwnCpus(), expected);
      };
      ASSERT_TRUE(team->Share(16 * kTask, check).ok());
    }
  }
  EXPECT_EQ(OwnCpus(), cpus);
}

TEST(ThreadTeamTest, NothingRunsIfTheCpusAreGone) {
  ThreadTeam team({8191});
  const absl::Status status = team.Share(1, [](uint64_t, uint64_t) { ADD_FAILURE(); });
  EXPECT_TRUE(HasReason(status, reason::kDriverError)) << status;
  EXPECT_TRUE(DetailsOf(status).contains("vendor_code"));
}

}  // namespace
}  // namespace devbroker::cpu
