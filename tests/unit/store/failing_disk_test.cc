// The store on a disk that is full, fails, or loses power.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>

#include <atomic>

#include "base/error.h"
#include "tests/faults/faulty_disk.h"
#include "tests/unit/store/store_fixture.h"

namespace devbroker::server {
namespace {

using faults::Fault;
using faults::FaultyDisk;
using std::filesystem::path;
using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;

// Records what a store says of its health.
class HealthLog {
 public:
  void Add(bool writable) {
    const MutexLock lock(mutex_);
    changes_.push_back(writable);
    changed_.NotifyAll();
  }

  std::vector<bool> AwaitChanges(size_t count) {
    const MutexLock lock(mutex_);
    while (changes_.size() < count) changed_.Wait(mutex_);
    return changes_;
  }

 private:
  Mutex mutex_;
  Condition changed_;
  std::vector<bool> changes_;
};

class FailingDiskTest : public StoreTest {
 protected:
  // Opens the store with the leases 1 and 2.
  void Start() {
    store_ = Open().value();
    store_->OnHealthChange([this](bool writable) { health_.Add(writable); });
    ASSERT_TRUE(Grant(*store_, LeaseWith(1), DecisionAmong(1)).ok());
    ASSERT_TRUE(Grant(*store_, LeaseWith(2), DecisionAmong(2)).ok());
  }

  // What a power loss would leave now. Nothing else may be writing.
  path Snapshot() {
    path copy = folder_ / absl::StrCat("crash-", ++snapshots_);
    std::filesystem::create_directory(copy);
    for (const char* name : {"state.db", "state.db-wal"}) {
      if (std::filesystem::exists(folder_ / name)) std::filesystem::copy(folder_ / name, copy);
    }
    return copy;
  }

  std::vector<std::string> LeasesIn(const path& folder) {
    EXPECT_EQ(Store::Open(folder, "state.db", {}, recovered_).status(), absl::OkStatus());
    return RecoveredLeases();
  }

  std::vector<std::string> LeasesAfterPowerLoss() {
    const Stall stall(*store_);
    const Fault fault = fault_.exchange(Fault::kNone);
    std::vector<std::string> leases = LeasesIn(Snapshot());
    fault_ = fault;
    return leases;
  }

  std::atomic<Fault> fault_ = Fault::kNone;
  std::function<void()> halfway_ = [] {};
  int snapshots_ = 0;
  HealthLog health_;
  FaultyDisk disk_{{[this](std::string_view) { return fault_.load(); }, [this] { halfway_(); }}, 1};
  std::unique_ptr<Store> store_;
};

class EachFaultTest : public FailingDiskTest, public testing::WithParamInterface<Fault> {};

INSTANTIATE_TEST_SUITE_P(Store, EachFaultTest,
                         testing::Values(Fault::kNoRoom, Fault::kWriteError, Fault::kSyncError,
                                         Fault::kSyncLoss));

TEST_P(EachFaultTest, ARefusedGrantNeverComesBackBesideALaterOneOfItsUnits) {
  Start();
  fault_ = GetParam();
  EXPECT_TRUE(
      HasReason(Grant(*store_, LeaseWith(3, 7), DecisionAmong(3, 900)), reason::kStoreFailed));
  fault_ = Fault::kNone;
  ASSERT_TRUE(Grant(*store_, LeaseWith(4, 7), DecisionAmong(4)).ok());
  EXPECT_THAT(LeasesAfterPowerLoss(), ElementsAre("1", "2", "4"));
}

TEST_P(EachFaultTest, TheStoreNoticesByItselfThatTheDiskWorksAgain) {
  Start();
  ASSERT_TRUE(End(*store_, 1).ok());
  fault_ = GetParam();
  store_->Forget(1);
  EXPECT_FALSE(End(*store_, 2).ok());
  EXPECT_FALSE(Grant(*store_, LeaseWith(3), DecisionAmong(3)).ok());
  EXPECT_THAT(Ids(*store_), ElementsAre(2, 1));
  EXPECT_THAT(health_.AwaitChanges(1), ElementsAre(false));
  fault_ = Fault::kNone;
  EXPECT_THAT(health_.AwaitChanges(2), ElementsAre(false, true));
  EXPECT_THAT(LeasesAfterPowerLoss(), ElementsAre("2"));
}

TEST_F(FailingDiskTest, AGrantWhoseSyncFailedCanSurviveAnImmediateCrash) {
  Start();
  fault_ = Fault::kSyncError;
  std::promise<path> crashed;
  store_->Grant(LeaseWith(3), {}, [&](const absl::Status& status) {
    EXPECT_FALSE(status.ok());
    crashed.set_value(Snapshot());
  });
  const path folder = crashed.get_future().get();
  fault_ = Fault::kNone;
  EXPECT_THAT(LeasesIn(folder), ElementsAre("1", "2", "3"));
  EXPECT_EQ(recovered_.last_fencing_token, 3);
}

TEST_F(FailingDiskTest, AGrantWithNoRoomDoesNotTakeTheRestOfItsBatchWithIt) {
  Start();
  Outcome ended;
  Outcome granted;
  Outcome renewed;
  {
    const Stall stall(*store_);
    fault_ = Fault::kFull;
    store_->End(1, {}, ended.callback());
    store_->Grant(LeaseWith(3), {DecisionAmong(3, 5000)}, granted.callback());
    store_->SetTenure(2, {"next boot"}, renewed.callback());
  }
  EXPECT_THAT(std::string(granted.Get().message()), HasSubstr("disk is full"));
  EXPECT_TRUE(ended.Get().ok());
  EXPECT_TRUE(renewed.Get().ok());
  EXPECT_THAT(LeasesAfterPowerLoss(), ElementsAre("2", "1 ended"));
  EXPECT_EQ(recovered_.leases.at(0).tenure.boot_id, "next boot");
}

TEST_F(FailingDiskTest, ItStartsOnAFullDiskAfterACleanStop) {
  Start();
  store_.reset();
  fault_ = Fault::kFull;
  store_ = Open().value();
  EXPECT_THAT(RecoveredLeases(), ElementsAre("1", "2"));
  store_->OnHealthChange([this](bool writable) { health_.Add(writable); });
  EXPECT_THAT(health_.AwaitChanges(1), ElementsAre(false));
  EXPECT_FALSE(Grant(*store_, LeaseWith(3), DecisionAmong(3)).ok());
  fault_ = Fault::kNone;
  EXPECT_TRUE(Grant(*store_, LeaseWith(4), DecisionAmong(4)).ok());
  EXPECT_THAT(LeasesAfterPowerLoss(), ElementsAre("1", "2", "4"));
}

TEST_F(FailingDiskTest, ADiskThatComesAndGoesDoesNotFloodTheLog) {
  const auto sink = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(100);
  const std::shared_ptr<spdlog::logger> usual = spdlog::default_logger();
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("test", sink));
  Start();
  for (uint64_t token = 3; token < 40; ++token) {
    const bool works = token % 4 == 0;
    fault_ = works ? Fault::kNone : Fault::kWriteError;
    EXPECT_EQ(Grant(*store_, LeaseWith(token), DecisionAmong(token)).ok(), works);
  }
  fault_ = Fault::kNone;
  store_.reset();
  spdlog::set_default_logger(usual);
  EXPECT_THAT(sink->last_formatted(), ElementsAre(HasSubstr("I/O error"), HasSubstr("again")));
}

TEST_F(FailingDiskTest, APowerLossInAnySyncKeepsWhatWasAcknowledgedAndSplitsNoGrant) {
  std::atomic<uint64_t> acknowledged = 0;
  std::vector<std::pair<path, uint64_t>> crashes;
  halfway_ = [&] { crashes.emplace_back(Snapshot(), acknowledged); };
  store_ = Open().value();
  for (uint64_t token = 1; token <= 20; ++token) {
    ASSERT_TRUE(Grant(*store_, LeaseWith(token), DecisionAmong(token, 100)).ok());
    acknowledged = token;
  }
  store_.reset();
  halfway_ = [] {};
  ASSERT_GT(crashes.size(), 20);
  for (const auto& [folder, promised] : crashes) {
    const std::unique_ptr<Store> store = Store::Open(folder, "state.db", {}, recovered_).value();
    EXPECT_THAT(recovered_.leases.size(), AnyOf(promised, promised + 1));
    EXPECT_EQ(Ids(*store).size(), recovered_.leases.size());
  }
}

TEST_F(FailingDiskTest, WithoutSyncsAPowerLossDoesLoseGrants) {
  Start();
  fault_ = Fault::kSyncIgnored;
  ASSERT_TRUE(Grant(*store_, LeaseWith(3), DecisionAmong(3)).ok());
  EXPECT_THAT(LeasesAfterPowerLoss(), ElementsAre("1", "2"));
}

}  // namespace
}  // namespace devbroker::server
