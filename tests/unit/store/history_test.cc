// Retention, ids and following.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "tests/unit/store/store_fixture.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;

class HistoryTest : public StoreTest {
 protected:
  uint64_t FileSize() const { return std::filesystem::file_size(file_); }
  uint64_t LogSize() const { return std::filesystem::file_size(folder_ / "state.db-wal"); }

  // Decisions `first` to `last`, each with a request of 4 KiB.
  static void RecordLong(Store& store, uint64_t first, uint64_t last) {
    for (uint64_t id = first; id <= last; ++id) {
      Decision decision = DecisionAmong(id);
      decision.request.assign(4096, 'x');
      store.Record(std::move(decision));
      if (id % 100 == 0) Settle(store);
    }
    Settle(store);
  }

  // What a follower is told, from after `after_id` through `last_id`: "3", or "gap 4-6".
  static std::vector<std::string> Told(Store& store, uint64_t after_id, uint64_t last_id,
                                       const DecisionFilter& filter = {}) {
    std::vector<std::string> told;
    while (after_id < last_id) {
      Awaited<Stretch> read;
      store.Follow(filter, after_id, read.callback());
      const Stretch stretch = read.Get().value();
      for (const auto& item : stretch.items) {
        const auto* gap = std::get_if<Gap>(&item);
        told.push_back(gap != nullptr ? absl::StrCat("gap ", gap->first_id, "-", gap->last_id)
                                      : absl::StrCat(std::get<Decision>(item).id));
      }
      after_id = stretch.last_id;
    }
    return told;
  }
};

TEST_F(HistoryTest, LongRequestsCannotGrowTheFilesPastTheLimit) {
  const std::unique_ptr<Store> store = Open({.bytes = kMiB}).value();
  RecordLong(*store, 1, 4000);
  EXPECT_LT(LogSize(), 6 * kMiB);
  const std::vector<uint64_t> ids = Ids(*store);
  EXPECT_GT(ids.size(), 150);
  EXPECT_EQ(ids.front(), 4000);
  EXPECT_EQ(ids.back(), 4001 - ids.size());
  store->Close();
  ASSERT_TRUE(Database::Open(file_)->RunScript("PRAGMA wal_checkpoint").ok());
  EXPECT_LT(FileSize(), kMiB + kMiB / 16);
}

TEST_F(HistoryTest, AThousandDevicesCannotGrowTheFilePastTheLimit) {
  {
    const std::unique_ptr<Store> store = Open({.bytes = kMiB}).value();
    for (uint64_t id = 1; id <= 60; ++id) store->Record(DecisionAmong(id, 1000));
    EXPECT_GT(Ids(*store).size(), 10);
  }
  EXPECT_LT(FileSize(), kMiB + kMiB / 8);
}

TEST_F(HistoryTest, TheLogIsCutBackAfterALargeCommit) {
  const std::unique_ptr<Store> store = Open().value();
  store->Record({.id = 1, .request = std::string(10 * kMiB, 'x')});
  Settle(*store);
  ASSERT_GT(LogSize(), 10 * kMiB);
  store->Record(DecisionAmong(2));
  Settle(*store);
  EXPECT_LE(LogSize(), 4 * kMiB);
}

TEST_F(HistoryTest, LoweringALimitGivesTheSpaceBackAtTheNextStart) {
  RecordLong(*Open().value(), 1, 2500);
  ASSERT_GT(FileSize(), 10 * kMiB);
  {
    const std::unique_ptr<Store> store = Open({.bytes = 2 * kMiB}).value();
    EXPECT_LT(FileSize() + LogSize(), 2 * kMiB + kMiB / 16);
    EXPECT_GT(Ids(*store).size(), 300);
  }
  const std::unique_ptr<Store> store = Open({.decisions = 2}).value();
  EXPECT_LT(FileSize() + LogSize(), kMiB / 8);
  EXPECT_THAT(Ids(*store), ElementsAre(2500, 2499));
}

TEST_F(HistoryTest, TheNewestDecisionAndEveryLeaseStayWhateverTheLimits) {
  const Retention nothing{.decisions = 0, .bytes = 0};
  {
    const std::unique_ptr<Store> store = Open(nothing).value();
    ASSERT_TRUE(Grant(*store, LeaseWith(1), DecisionAmong(1)).ok());
    store->Record(DecisionAmong(2));
  }
  EXPECT_THAT(Ids(*Open(nothing).value()), ElementsAre(2));
  EXPECT_EQ(recovered_.leases.size(), 1);
}

TEST_F(HistoryTest, AFailedGrantIsAGapAndCostsNoOlderDecision) {
  const std::unique_ptr<Store> store = Open({.decisions = 3}).value();
  ASSERT_TRUE(Grant(*store, {.fencing_token = 1}, DecisionAmong(1)).ok());
  {
    const Stall stall(*store);
    store->Record(DecisionAmong(2));  // Rolled back with the grant.
    store->Grant({.fencing_token = 1}, {DecisionAmong(3)},
                 [](const absl::Status& status) { EXPECT_FALSE(status.ok()); });
  }
  EXPECT_THAT(Told(*store, 0, 3), ElementsAre("1", "gap 2-3"));
  store->Record(DecisionAmong(4));
  store->Record(DecisionAmong(5));
  EXPECT_THAT(Told(*store, 0, 5), ElementsAre("1", "gap 2-3", "4", "5"));
}

TEST_F(HistoryTest, TheQueueIsBoundedInBytesAndWhatItDropsIsAGap) {
  {
    const std::unique_ptr<Store> store = Open().value();
    {
      const Stall stall(*store);
      for (uint64_t id = 1; id <= 5; ++id) {
        store->Record({.id = id, .request = std::string(8 * kMiB, 'x')});
      }
    }
    EXPECT_THAT(Told(*store, 0, 5), ElementsAre("1", "2", "gap 3-5"));
  }
  ASSERT_TRUE(Open().ok());
  EXPECT_EQ(recovered_.last_decision_id, 5);
}

TEST_F(HistoryTest, TheQueueIsBoundedInCount) {
  const std::unique_ptr<Store> store = Open().value();
  {
    const Stall stall(*store);
    for (uint64_t id = 1; id <= 10'002; ++id) store->Record({.id = id});
  }
  EXPECT_THAT(Told(*store, 9'999, 10'002), ElementsAre("10000", "gap 10001-10002"));
}

TEST_F(HistoryTest, IdsThatACrashLosesAreAGapAndNotUsedAgain) {
  const std::filesystem::path crashed = folder_ / "crashed";
  {
    const std::unique_ptr<Store> store = Open().value();
    store->Record(DecisionAmong(1));
    const Stall stall(*store);
    store->Record(DecisionAmong(2));
    std::filesystem::create_directory(crashed);
    std::filesystem::copy(file_, crashed);
    std::filesystem::copy(folder_ / "state.db-wal", crashed);
  }
  const std::unique_ptr<Store> store =
      Store::Open(crashed, "state.db", {.decisions = 2}, recovered_).value();
  const uint64_t next = recovered_.last_decision_id + 1;
  ASSERT_GT(next, 2);
  store->Record(DecisionAmong(next));
  EXPECT_THAT(Told(*store, 0, next),
              ElementsAre("1", absl::StrCat("gap 2-", next - 1), absl::StrCat(next)));
}

TEST_F(HistoryTest, ADatabaseWithNoCounterOfIdsGoesOnFromItsNewestDecision) {
  Open().value()->Record(DecisionAmong(7));
  ASSERT_TRUE(Database::Open(file_)->Run("DELETE FROM counters WHERE name = 'decision_id'").ok());
  ASSERT_TRUE(Open().ok());
  EXPECT_EQ(recovered_.last_decision_id, 7);
}

TEST_F(HistoryTest, WhatRetentionDroppedIsAGapAndWhatAFilterSkipsIsNot) {
  const std::unique_ptr<Store> store = Open({.decisions = 1000}).value();
  for (uint64_t id = 1; id <= 1200; ++id) {
    store->Record({.id = id, .owner = id % 500 == 0 ? "bob" : "ann"});
  }
  Settle(*store);
  EXPECT_THAT(Told(*store, 50, 1200, {.owner = "bob"}), ElementsAre("gap 51-200", "500", "1000"));
  EXPECT_THAT(Told(*store, 200, 1200, {.owner = "nobody"}), ElementsAre());
}

TEST_F(HistoryTest, AStretchIsBoundedInBytes) {
  const std::unique_ptr<Store> store = Open().value();
  for (uint64_t id = 1; id <= 3; ++id) store->Record(DecisionAmong(id, 1000));
  Settle(*store);
  Awaited<Stretch> read;
  store->Follow({}, 0, read.callback());
  EXPECT_EQ(read.Get().value().last_id, 1);
}

TEST_F(HistoryTest, FollowersHearOfEveryIdOnceWhileAWriterRuns) {
  constexpr uint64_t kLast = 3000;
  const std::unique_ptr<Store> store = Open().value();
  std::vector<std::future<std::vector<std::string>>> followers(3);
  for (auto& follower : followers) {
    follower = std::async(std::launch::async, [&] { return Told(*store, 0, kLast); });
  }
  std::mt19937 random(1);
  std::vector<std::string> expected;
  for (uint64_t id = 1; id <= kLast; ++id) {
    if (id < kLast && random() % 10 == 0) {
      expected.push_back(absl::StrCat("gap ", id, "-", id));
      ++id;
    }
    store->Record(DecisionAmong(id));
    expected.push_back(absl::StrCat(id));
    if (random() % 30 == 0) Settle(*store);
  }
  for (auto& follower : followers) EXPECT_EQ(follower.get(), expected);
}

TEST_F(HistoryTest, AWithdrawnFollowerIsFreedAndNeverAnswered) {
  const std::unique_ptr<Store> store = Open().value();
  const auto answers = std::make_shared<int>(0);
  const Store::Ticket ticket = store->Follow({}, 0, [answers](const auto&) { ++*answers; });
  EXPECT_EQ(answers.use_count(), 2);
  store->Withdraw(ticket);
  EXPECT_EQ(answers.use_count(), 1);
  store->Record(DecisionAmong(1));
  store->Close();
  EXPECT_EQ(*answers, 0);
}

TEST_F(HistoryTest, DismissedFollowersHearThatTheDaemonIsStopping) {
  const std::unique_ptr<Store> store = Open().value();
  Awaited<Stretch> earlier;
  Awaited<Stretch> later;
  store->Follow({}, 0, earlier.callback());
  store->DismissFollowers();
  store->Follow({}, 0, later.callback());
  EXPECT_TRUE(HasReason(earlier.Get().status(), reason::kShuttingDown));
  EXPECT_TRUE(HasReason(later.Get().status(), reason::kShuttingDown));
}

}  // namespace
}  // namespace devbroker::server
