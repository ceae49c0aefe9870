// The lessor, the store and the dispatcher on their own threads, with the system's clock and the
// real CPU driver. This is chiefly for ThreadSanitizer to watch.

#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <random>
#include <thread>

#include "base/error.h"
#include "base/status_macros.h"
#include "server/clock/system_clock.h"
#include "server/jobs/dispatcher.h"
#include "tests/unit/server/fixtures.h"

namespace devbroker::server {
namespace {

constexpr int kThreads = 4;

template <typename T, typename Start>
absl::StatusOr<T> Await(Start start) {
  Awaited<T> answer;
  start(answer.callback());
  return answer.Get();
}

class ThreadsTest : public FolderTest {
 protected:
  ThreadsTest() { spdlog::set_level(spdlog::level::warn); }
  ~ThreadsTest() override {
    if (machine_ != nullptr) machine_->StopDrivers();
    clock_.Stop();
    if (store_ != nullptr) store_->Close();
    spdlog::set_level(spdlog::level::info);
  }

  void Start(std::unique_ptr<Inventory> machine, Lessor::StopWork stop_work) {
    machine_ = std::move(machine);
    Recovered recovered;
    store_ = Store::Open(folder_, "state.db", Retention(), recovered).value();
    lessor_ = std::make_unique<Lessor>(*machine_, *store_, clock_,
                                       Lessor::Options{.boot_id = "boot"}, std::move(stop_work));
    lessor_->Restore(std::move(recovered));
  }

  absl::StatusOr<Lease> Acquire(const LeaseRequest& request) {
    return Await<Lease>([&](const auto& done) { lessor_->Acquire(request, done); });
  }
  absl::StatusOr<Lease> Release(const Caller& caller, const std::string& id) {
    return Await<Lease>(
        [&](const auto& done) { lessor_->End(caller, id, EndReason::kReleased, done); });
  }

  template <typename Round>
  static void OnEveryThread(int rounds, Round round) {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([=] {
        const Caller caller{absl::StrCat("owner", thread)};
        std::mt19937 random(thread);
        for (int i = 0; i < rounds; ++i) round(caller, random);
      });
    }
  }

  SystemClock clock_;
  std::unique_ptr<Inventory> machine_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Lessor> lessor_;
};

class ContentionTest : public ThreadsTest {
 protected:
  ContentionTest() {
    Start(MachineOf({{"cuda", "a"}}),
          [this](const std::string& id, const absl::Status&, const std::function<void()>& stopped) {
            Unbook(id);
            clock_.RunAt(clock_.Now(), stopped);
          });
  }
  ~ContentionTest() override {
    clock_.Stop();
    store_->Close();
  }

  void Book(const std::string& holder, const hal::UnitSet& units) {
    const MutexLock lock(mutex_);
    for (const uint32_t unit : units) EXPECT_EQ(std::exchange(holders_.at(unit), holder), "");
  }
  void Unbook(const std::string& holder) {
    const MutexLock lock(mutex_);
    std::ranges::replace(holders_, holder, std::string());
  }

  // The TTL is so short that expiry races with all that the holder does.
  void LeaseOnce(const Caller& caller, std::mt19937& random) {
    const auto units = static_cast<uint32_t>(1 + random() % 8);
    const LeaseRequest request{.owner = caller.name,
                               .parts = {{.size = UnitCount{units}}},
                               .ttl = absl::Microseconds(1 + random() % 3000),
                               .wait = absl::Minutes(5),
                               .priority = static_cast<int32_t>(random() % 3),
                               .preemptible = true};
    // The store's thread answers grants and stops work, so the books are kept in its order.
    const absl::StatusOr<Lease> lease = Await<Lease>([&](const auto& done) {
      const Lessor::Ticket ticket = lessor_->Acquire(
          request,
          [this, done](const absl::StatusOr<Lease>& answer) {
            if (answer.ok()) Book(answer->record.id, answer->record.partitions[0].resources.units);
            done(answer);
          },
          [](const PlaceInLine& place) { EXPECT_GE(place.position, 1); });
      if (random() % 8 == 0) lessor_->Withdraw(ticket);
    });
    if (HasReason(lease.status(), reason::kJobCancelled)) return;
    ASSERT_TRUE(lease.ok()) << lease.status();
    ++grants_;
    const std::string& id = lease->record.id;
    const Activity::Use use = lease->activity->Begin();
    const Lessor::Ticket tie = lessor_->Watch(caller, id, /*tied=*/true, [](const auto&) {});
    Await<Lease>([&](const auto& done) { lessor_->Renew(caller, id, done); }).IgnoreError();
    lessor_->Relabel(caller, id, {.set = {{"a", "b"}}}, [](const auto&) {});
    if (random() % 2 == 0) lessor_->Withdraw(tie);
    if (random() % 2 == 0) Release(caller, id).IgnoreError();
  }

  void BorrowOnce(const Caller& caller) {
    const absl::StatusOr<Loan> loan =
        Await<Loan>([&](const auto& done) { lessor_->Borrow({caller.name}, done); });
    if (HasReason(loan.status(), reason::kDevicesBusy)) return;
    ASSERT_TRUE(loan.ok()) << loan.status();
    Book(caller.name, loan->resources.units);
    Unbook(caller.name);
    lessor_->Return(*loan);
  }

  void Meddle(bool rescan_finds_the_first) {
    lessor_->Adopt(rescan_finds_the_first ? *machine_ : *same_machine_);
    lessor_->SetPolicy(
        {.idle_timeout = absl::Milliseconds(2), .preemption_grace = absl::Microseconds(200)});
    lessor_->SetClosures({{"cuda-a", "it is cordoned"}});
    lessor_->Drain("cuda-a", "a drain", After(clock_.Now(), absl::Microseconds(100)));
    lessor_->Withdraw(lessor_->WatchHolders("cuda-a", [](const auto&) {}));
    lessor_->CallOffDrain("cuda-a");
    lessor_->SetClosures({});
  }

  const std::unique_ptr<Inventory> same_machine_ = MachineOf({{"cuda", "a"}});
  std::atomic<int> grants_ = 0;
  Mutex mutex_;
  std::array<std::string, 8> holders_ ABSL_GUARDED_BY(mutex_);
};

TEST_F(ContentionTest, NoUnitIsBookedTwiceOrLost) {
  OnEveryThread(150, [this](const Caller& caller, std::mt19937& random) {
    LeaseOnce(caller, random);
    if (random() % 4 == 0) BorrowOnce(caller);
    if (random() % 8 == 0) Meddle(random() % 2 == 0);
  });
  EXPECT_GT(grants_, 400);
  EXPECT_TRUE(Acquire({.owner = "last", .parts = {Part()}, .wait = absl::Minutes(1)}).ok());
}

class DriverTest : public ThreadsTest {
 protected:
  static constexpr uint64_t kElements = 4096;

  DriverTest() {
    const std::filesystem::path drivers = folder_ / "drivers";
    const std::filesystem::path program = DEVBROKER_CPU_DRIVER;
    std::filesystem::create_directory(drivers);
    std::filesystem::create_symlink(program, drivers / program.filename());
    Start(std::make_unique<Inventory>(DiscoverDrivers(drivers, absl::Minutes(1)).value(), 0),
          [this](const std::string& id, const absl::Status& cause, std::function<void()> stopped) {
            jobs_->StopWork(id, cause, std::move(stopped));
          });
    jobs_ = std::make_unique<Dispatcher>(*lessor_, clock_, memory_, /*log_calls=*/false);
  }
  ~DriverTest() override {
    machine_->StopDrivers();
    clock_.Stop();
    store_->Close();
  }

  template <typename Request>
  Awaited<JobReport> RunJob(const Caller& caller, const Request& request) {
    Awaited<JobReport> ended;
    absl::StatusOr<AdmittedJob> job = jobs_->workspaces().Admit(caller, request);
    if (!job.ok()) {
      ended.callback()(job.status());
      return ended;
    }
    if (const auto* nonzero = std::get_if<NonzeroJob>(&job->job)) {
      std::ranges::fill(MemoryOf(nonzero->host), std::byte{1});
    }
    jobs_->Run(*std::move(job), [done = ended.callback()](const JobReport& report, const Window&) {
      report.error.ok() ? done(report) : done(report.error);
    });
    return ended;
  }

  // One buffer moves among three contexts, each of which adds 1 to its elements of -3.
  absl::Status UseContexts(const Caller& caller, const std::string& id, bool release_early) {
    Workspaces& workspaces = jobs_->workspaces();
    ASSIGN_OR_RETURN(const AdmittedUpload upload, workspaces.AdmitUpload(caller, id, 0, spec_));
    const std::vector<int32_t> values(kElements, -3);
    std::memcpy(MemoryOf(upload.buffer->host()).data(), values.data(), spec_.bytes());
    RETURN_IF_ERROR(upload.workspace->buffers.Add(upload.buffer));
    const BufferView buffer{upload.buffer->info().id};

    ASSIGN_OR_RETURN(const auto partition, workspaces.OpenPartition(caller, id, 0));
    std::vector<Awaited<JobReport>> additions;
    for (int i = 0; i < 3; ++i) {
      const auto create = [&](const auto& done) { partition->CreateContext({""}, "", done); };
      ASSIGN_OR_RETURN(const ContextInfo context, Await<ContextInfo>(create));
      additions.push_back(RunJob(caller, AddScalarRequest{{id, 0, context.id}, buffer, 1}));
    }
    if (release_early) lessor_->End(caller, id, EndReason::kReleased, [](const auto&) {});
    absl::Status status;
    for (Awaited<JobReport>& addition : additions) status.Update(addition.Get().status());
    RETURN_IF_ERROR(status);
    ASSIGN_OR_RETURN(
        const JobReport counted,
        RunJob(caller, NonzeroRequest{QueueName{id}, buffer, NonzeroOutput::kCount}).Get());
    EXPECT_EQ(counted.nonzero.value().count, 0);
    return absl::OkStatus();
  }

  const hal::TensorSpec spec_ = hal::TensorSpec::Create(hal::DataType::kInt32, {kElements}).value();
  HostMemory memory_{clock_, kGiB};
  std::unique_ptr<Dispatcher> jobs_;
};

TEST_F(DriverTest, JobsInSeveralContextsAreRightOrEndWithTheirLease) {
  OnEveryThread(25, [this](const Caller& caller, std::mt19937& random) {
    const absl::StatusOr<Lease> lease = Acquire({.owner = caller.name,
                                                 .parts = {{.size = UnitCount{1}}},
                                                 .ttl = absl::Hours(1),
                                                 .wait = absl::Minutes(5)});
    ASSERT_TRUE(lease.ok()) << lease.status();
    const bool release_early = random() % 3 == 0;
    const absl::Status used = UseContexts(caller, lease->record.id, release_early);
    const bool cut_short = IsRelease(used) || HasReason(used, reason::kLeaseUnsettled);
    EXPECT_TRUE(release_early ? cut_short : used.ok()) << used;
    EXPECT_EQ(Release(caller, lease->record.id).ok(), !release_early);

    const absl::StatusOr<JobReport> borrowed =
        RunJob(caller, NonzeroRequest{Selector(), spec_, NonzeroOutput::kCount}).Get();
    if (HasReason(borrowed.status(), reason::kDevicesBusy)) return;
    ASSERT_TRUE(borrowed.ok()) << borrowed.status();
    EXPECT_EQ(borrowed->nonzero.value().count, kElements);
  });
  EXPECT_TRUE(Acquire({.owner = "last", .parts = {Part()}, .wait = absl::Minutes(1)}).ok());
}

}  // namespace
}  // namespace devbroker::server
