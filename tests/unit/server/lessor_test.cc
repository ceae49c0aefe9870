#include "server/leases/lessor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <random>
#include <set>

#include "base/error.h"
#include "server/jobs/dispatcher.h"
#include "tests/unit/selection/machines.h"
#include "tests/unit/server/fixtures.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Caller Ann() { return {"ann"}; }

// The real lessor over a real database, with a clock and a clean-up that the test controls.
class LessorTest : public FolderTest {
 protected:
  LessorTest() { Restart(MachineOf({{"cuda", "a"}})); }
  ~LessorTest() override { store_->Close(); }

  void Restart(std::unique_ptr<Inventory> machine, size_t ended_to_keep = 100) {
    store_.reset();
    machine_ = std::move(machine);
    clock_ = std::make_unique<ManualClock>();
    Recovered recovered;
    store_ = Store::Open(folder_, "state.db", Retention(), recovered).value();
    lessor_ = std::make_unique<Lessor>(
        *machine_, *store_, *clock_, recovered.last_decision_id, ended_to_keep, TraceLevel::kOff,
        [this](const std::string& id, const absl::Status& cause, std::function<void()> stopped) {
          if (dispatcher_ != nullptr) return dispatcher_->StopWork(id, cause, std::move(stopped));
          cause_ = cause;
          slow_to_stop_ ? stopping_.push_back(std::move(stopped)) : stopped();
        });
    lessor_->Restore(std::move(recovered));
  }

  Awaited<Lease> Ask(uint32_t units, const std::string& request_id = "",
                     const std::string& owner = "ann") {
    Awaited<Lease> lease;
    lessor_->Acquire(
        {owner, {{.size = UnitCount{units}}}, absl::Seconds(30), request_id, {{"team", "a'b"}}},
        lease.callback());
    return lease;
  }
  LeaseRecord Acquire(uint32_t units, const std::string& request_id = "") {
    return Ask(units, request_id).Get().value().record;
  }
  absl::StatusOr<Lease> Renew(const Caller& caller, const std::string& id) {
    Awaited<Lease> renewed;
    lessor_->Renew(caller, id, renewed.callback());
    return renewed.Get();
  }
  Awaited<Lease> Release(const std::string& id, const Caller& caller = Ann()) {
    Awaited<Lease> ended;
    lessor_->End(caller, id, EndReason::kReleased, ended.callback());
    return ended;
  }
  Awaited<Loan> Borrow() {
    Awaited<Loan> loan;
    lessor_->Borrow({"ann"}, loan.callback());
    return loan;
  }

  // Also waits until every earlier write is committed and answered.
  std::vector<Decision> Decisions() {
    Awaited<std::vector<Decision>> found;
    store_->FindDecisions({.limit = 1000}, found.callback());
    return found.Get().value();
  }
  size_t FreeUnits() { return lessor_->NotLeased()[0].units.size(); }

  std::unique_ptr<Inventory> machine_;
  std::unique_ptr<ManualClock> clock_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Lessor> lessor_;
  Dispatcher* dispatcher_ = nullptr;  // If set, it does the clean-up.
  absl::Status cause_;
  bool slow_to_stop_ = false;
  std::vector<std::function<void()>> stopping_;
};

TEST_F(LessorTest, GrantsAndRefusalsAreStoredWithTheirCandidates) {
  const LeaseRecord lease = Acquire(6);
  const absl::Status refusal = Ask(3).Get().status();
  EXPECT_TRUE(HasReason(refusal, reason::kDevicesBusy));

  const std::vector<Decision> decisions = Decisions();
  ASSERT_EQ(decisions.size(), 2);
  EXPECT_EQ(absl::StrCat(decisions[0].id), DetailsOf(refusal)["decision_id"]);
  EXPECT_EQ(decisions[0].candidates.at(0).reason, "needs 3 units, has 2 free");
  EXPECT_EQ(decisions[1].lease_id, lease.id);
  EXPECT_EQ(decisions[1].candidates.at(0).score, 1500);
  EXPECT_EQ(decisions[1].candidates.at(0).terms.at(1).name, "gpu");
  EXPECT_EQ(decisions[1].candidates.at(0).terms.at(1).points, 500);
}

TEST_F(LessorTest, ALeaseLastsOneTtlFromItsLastRenewal) {
  const LeaseRecord lease = Acquire(8);
  clock_->Advance(absl::Seconds(29));
  ASSERT_TRUE(Renew(Ann(), lease.id).ok());
  clock_->Advance(absl::Seconds(29));
  EXPECT_EQ(FreeUnits(), 0);
  clock_->Advance(absl::Seconds(1));
  Decisions();
  EXPECT_EQ(FreeUnits(), 8);
  EXPECT_TRUE(HasReason(Renew(Ann(), lease.id).status(), reason::kLeaseExpired));
}

TEST_F(LessorTest, ALateTimerDoesNotLetAnExpiredLeaseBeRenewed) {
  const LeaseRecord lease = Acquire(8);
  clock_->Skip(absl::Seconds(30));
  EXPECT_TRUE(HasReason(Renew(Ann(), lease.id).status(), reason::kLeaseExpired));
}

TEST_F(LessorTest, OnlyTheOwnerOrAnAdminUsesALease) {
  const LeaseRecord lease = Acquire(1);
  EXPECT_TRUE(HasReason(Renew({"bob"}, lease.id).status(), reason::kNotAllowed));
  EXPECT_TRUE(HasReason(Release(lease.id, {"bob"}).Get().status(), reason::kNotAllowed));
  const Lease ended = Release(lease.id, {"root", true}).Get().value();
  EXPECT_EQ(ended.record.end.value_or(LeaseEnd()).reason, EndReason::kRevoked);
}

TEST_F(LessorTest, AnEndingLeaseKeepsItsUnitsAndARequestWaitsForThem) {
  slow_to_stop_ = true;
  Awaited<Lease> released = Release(Acquire(8).id);
  Awaited<Lease> next = Ask(8);
  Decisions();
  clock_->Advance(absl::Seconds(1));
  EXPECT_EQ(released.Get().value().state, LeaseState::kEnding);
  EXPECT_FALSE(next.ready());
  stopping_.at(0)();
  EXPECT_TRUE(next.Get().ok());
}

TEST_F(LessorTest, ARequestGivesUpOnALeaseThatNeverStops) {
  slow_to_stop_ = true;
  Release(Acquire(8).id);
  Awaited<Lease> next = Ask(8);
  clock_->Advance(absl::Seconds(10));
  EXPECT_TRUE(HasReason(next.Get().status(), reason::kDevicesBusy));
}

TEST_F(LessorTest, JobsBorrowWhatIsNotLeasedInTurnAndAfterLeaseRequests) {
  Acquire(6);
  const Loan first = Borrow().Get().value();
  EXPECT_THAT(first.resources.units, ElementsAre(6, 7));
  Awaited<Loan> second = Borrow();
  Awaited<Lease> lease = Ask(1);
  clock_->Advance(absl::Seconds(20));
  EXPECT_FALSE(second.ready());
  EXPECT_FALSE(lease.ready());

  lessor_->Return(first);
  EXPECT_THAT(lease.Get().value().record.partitions[0].resources.units, ElementsAre(6));
  const Loan last = second.Get().value();
  EXPECT_THAT(last.resources.units, ElementsAre(7));
  lessor_->Return(last);
  Acquire(1);
  EXPECT_TRUE(HasReason(Borrow().Get().status(), reason::kDevicesBusy));
}

TEST_F(LessorTest, ARequestIdGivesItsOwnerTheSameLeaseAlsoAfterARestart) {
  Awaited<Lease> first = Ask(2, "r");
  const std::string id = Acquire(2, "r").id;
  EXPECT_EQ(first.Get().value().record.id, id);
  EXPECT_NE(Ask(2, "r", "bob").Get().value().record.id, id);
  Restart(MachineOf({{"cuda", "a"}}));
  EXPECT_EQ(Acquire(2, "r").id, id);
  ASSERT_TRUE(Release(id).Get().ok());
  const absl::Status reused = Ask(2, "r").Get().status();
  EXPECT_TRUE(HasReason(reused, reason::kLeaseEnded));
  EXPECT_THAT(std::string(reused.message()), HasSubstr("use a new request id"));
}

TEST_F(LessorTest, ARestartKeepsLeasesAndTokensOnlyRise) {
  const LeaseRecord kept = Acquire(3);
  const LeaseRecord released = Acquire(2);
  ASSERT_TRUE(Release(released.id).Get().ok());
  Restart(MachineOf({{"cuda", "a"}}), /*ended_to_keep=*/0);
  Restart(MachineOf({{"cuda", "z"}, {"cuda", "a"}}));

  const Lease restored = Renew(Ann(), kept.id).value();
  EXPECT_EQ(restored.record.partitions[0].resources.units, kept.partitions[0].resources.units);
  EXPECT_EQ(restored.record.labels, kept.labels);
  EXPECT_EQ(lessor_->NotLeased()[1].units.size(), 5);
  EXPECT_TRUE(HasReason(lessor_->Get(released.id).status(), reason::kLeaseNotFound));
  EXPECT_GT(Acquire(1).fencing_token, released.fencing_token);
}

TEST_F(LessorTest, AVanishedDeviceEndsItsLeasesButAFailedDriverDoesNot) {
  const LeaseRecord lease = Acquire(3);
  Restart(MachineOf({}, {{.backend = "cuda", .state = DriverState::kFailed}}));
  EXPECT_TRUE(Renew(Ann(), lease.id).ok());
  Restart(MachineOf({{"cuda", "other"}}));
  Decisions();
  EXPECT_EQ(lessor_->Get(lease.id).value().record.end.value_or(LeaseEnd()).reason,
            EndReason::kDeviceGone);
}

TEST_F(LessorTest, AFailingStoreRefusesNewGrantsAndHarmsNoOldOne) {
  const LeaseRecord old = Acquire(2);
  Database other = Database::Open(folder_ / "state.db").value();
  ASSERT_TRUE(other.RunScript("ALTER TABLE leases RENAME TO hidden").ok());
  EXPECT_TRUE(HasReason(Ask(2).Get().status(), reason::kStoreFailed));
  EXPECT_TRUE(Renew(Ann(), old.id).ok());
  EXPECT_TRUE(HasReason(Release(old.id).Get().status(), reason::kStoreFailed));
  EXPECT_EQ(FreeUnits(), 6);

  ASSERT_TRUE(other.RunScript("ALTER TABLE hidden RENAME TO leases").ok());
  clock_->Advance(absl::Seconds(1));
  Decisions();
  EXPECT_EQ(FreeUnits(), 8);
}

TEST_F(LessorTest, RandomTrafficNeverBooksAUnitTwiceOrLosesOne) {
  std::mt19937 random(1);
  for (int step = 0; step < 400; ++step) {
    const std::vector<Lease> before = lessor_->List(0, 100);
    const uint32_t choice = random() % 4;
    if (choice == 0 && !before.empty()) {
      ASSERT_TRUE(Release(before[random() % before.size()].record.id).Get().ok());
    } else if (choice == 1) {
      clock_->Advance(absl::Seconds(random() % 20));
      Decisions();
    } else {
      const uint32_t units = 1 + random() % 4;
      const bool fits = units <= FreeUnits();
      ASSERT_EQ(Ask(units).Get().ok(), fits);
    }
    std::set<uint32_t> booked;
    for (const Lease& lease : lessor_->List(0, 100)) {
      for (const uint32_t unit : lease.record.partitions[0].resources.units) {
        ASSERT_TRUE(booked.insert(unit).second);
      }
    }
    ASSERT_EQ(booked.size() + FreeUnits(), 8);
  }
}

TEST_F(LessorTest, NobodyHearsOfAnExpiryBeforeItIsStored) {
  const std::string id = Acquire(8, "r").id;
  std::promise<void> disk;
  Awaited<std::vector<Decision>> stalled;
  store_->FindDecisions({.limit = 1}, [reached = stalled.callback(),
                                       resumed = disk.get_future().share()](auto found) {
    reached(std::move(found));
    resumed.wait();
  });
  EXPECT_TRUE(stalled.Get().ok());
  clock_->Advance(absl::Seconds(30));

  Awaited<Lease> renewed;
  lessor_->Renew(Ann(), id, renewed.callback());
  Awaited<Lease> released = Release(id);
  Awaited<Lease> repeated = Ask(8, "r");
  EXPECT_FALSE(renewed.ready() || released.ready() || repeated.ready());
  EXPECT_TRUE(HasReason(lessor_->CheckActive(id), reason::kLeaseUnsettled));
  EXPECT_TRUE(HasReason(lessor_->GetActive(Ann(), id).status(), reason::kLeaseUnsettled));
  EXPECT_FALSE(lessor_->Get(id).value().record.end);
  EXPECT_EQ(lessor_->List(0, 9).size(), 1);
  EXPECT_TRUE(cause_.ok());

  disk.set_value();
  for (Awaited<Lease>* answer : {&renewed, &released, &repeated}) {
    EXPECT_TRUE(HasReason(answer->Get().status(), reason::kLeaseExpired));
  }
  EXPECT_TRUE(HasReason(cause_, reason::kLeaseExpired));
}

TEST_F(LessorTest, WaitingJobsKeepTheirOrderAndMoveToADeviceThatComesFree) {
  Restart(MachineOf({{"cuda", "a"}, {"native_cpu", "b", hal::DeviceType::kCpu}}));
  const std::string gpu_lease = Acquire(8).id;
  const Loan first = Borrow().Get().value();
  Awaited<Loan> second = Borrow();
  Awaited<Loan> third = Borrow();
  lessor_->Return(first);
  ASSERT_TRUE(second.ready());
  EXPECT_FALSE(third.ready());
  ASSERT_TRUE(Release(gpu_lease).Get().ok());
  EXPECT_EQ(third.Get().value().device->backend, "cuda");
}

TEST_F(LessorTest, ASynchronizeIsRecordedAsSuch) {
  ASSERT_TRUE(lessor_->Resolve("ann", {}).ok());
  EXPECT_EQ(Decisions().at(0).request, "default, to synchronize");
}

TEST_F(LessorTest, APreviewPlacesPartsInTurnUpToTheFirstRefusalAndTakesNothing) {
  Borrow();
  const std::vector<Part> parts(4, {.size = UnitCount{3}});
  const std::vector<Decision> decisions = lessor_->Preview("ann", parts);
  ASSERT_EQ(decisions.size(), 3);
  EXPECT_EQ(decisions[1].selected, "cuda-a");
  EXPECT_EQ(decisions[2].candidates.at(0).reason, "needs 3 units, has 2 free");
  EXPECT_FALSE(decisions[2].simulated);
  EXPECT_EQ(Decisions().at(0).id, decisions[2].id);
  EXPECT_EQ(FreeUnits(), 8);
}

TEST_F(LessorTest, SelectionInAContextIgnoresWhatIsFreeAndNeverTakesTheRunnerUp) {
  Restart(MachineOf({{"cuda", "a"}, {"native_cpu", "b", hal::DeviceType::kCpu}}));
  const Device* gpu = machine_->Find("cuda-a");
  const Device* cpu = machine_->Find("native_cpu-b");
  Acquire(8);
  const Part huge{.size = UnitCount{99}, .memory = 99 * kGiB};
  EXPECT_EQ(lessor_->SelectInContext("ann", huge, gpu).value().selected, gpu->id);
  EXPECT_EQ(lessor_->SelectInContext("ann", {hal::DeviceType::kAccelerator}, gpu).value().selected,
            "");
  for (const Device* member : {cpu, static_cast<const Device*>(nullptr)}) {
    const absl::Status outside = lessor_->SelectInContext("ann", {}, member).status();
    EXPECT_TRUE(HasReason(outside, reason::kNotInContext));
    EXPECT_EQ(outside.message(), "Selected device is not in the given context.");
    const Decision stored = Decisions().at(0);
    EXPECT_EQ(absl::StrCat(stored.id), DetailsOf(outside)["decision_id"]);
    EXPECT_EQ(stored.selected, "");
    EXPECT_THAT(stored.explanation, HasSubstr("The selector chose cuda-a."));
  }
}

// A GPU and its two halves, all visible.
class OverlapTest : public LessorTest {
 protected:
  OverlapTest() { Restart(Simulate(kHalvedGpu, kEveryLevel)); }

  Awaited<Lease> AskFor(const std::string& id, Part part = {}) {
    part.selector = IdSelector{id};
    Awaited<Lease> lease;
    lessor_->Acquire({"ann", {std::move(part)}, absl::Seconds(30)}, lease.callback());
    return lease;
  }
  Awaited<Loan> BorrowFrom(const std::string& id, uint64_t memory = 0) {
    Awaited<Loan> loan;
    ticket_ = lessor_->Borrow({"ann", IdSelector{id}, memory}, loan.callback());
    return loan;
  }
  static Loan Lent(Awaited<Loan> loan) {
    EXPECT_TRUE(loan.ready());
    return loan.Get().value();
  }

  Lessor::Ticket ticket_ = 0;
};

TEST_F(OverlapTest, ALeaseOnADeviceThatIsNowHiddenCarriesOnAndKeepsItsUnits) {
  const Lease half = AskFor("g.1").Get().value();
  EXPECT_TRUE(half.simulated);
  Restart(Simulate(kHalvedGpu));
  EXPECT_TRUE(Renew(Ann(), half.record.id).ok());
  EXPECT_THAT(lessor_->NotLeased()[0].units, ElementsAre(0, 1, 2, 3));
  EXPECT_TRUE(Release(half.record.id).Get().value().simulated);
  EXPECT_TRUE(AskFor("g").Get().ok());
}

TEST_F(OverlapTest, HalvesAreLentAtOnceAndAJobForTheWholeKeepsItsPlaceInLine) {
  const Loan first = Lent(BorrowFrom("g.0"));
  const Loan second = Lent(BorrowFrom("g.1"));
  Awaited<Loan> whole = BorrowFrom("g");
  lessor_->Return(first);
  Awaited<Loan> later = BorrowFrom("g.0");
  EXPECT_FALSE(whole.ready() || later.ready());
  lessor_->Return(second);
  EXPECT_FALSE(later.ready());
  const Loan all = Lent(std::move(whole));
  EXPECT_EQ(all.resources.units.size(), 8);
  lessor_->Return(all);
  EXPECT_TRUE(later.ready());
}

TEST_F(OverlapTest, AWithdrawnJobHoldsBackNoOther) {
  Lent(BorrowFrom("g.0"));
  BorrowFrom("g");
  const Lessor::Ticket whole = ticket_;
  Awaited<Loan> later = BorrowFrom("g.1");
  EXPECT_FALSE(later.ready());
  lessor_->Withdraw(whole);
  EXPECT_TRUE(later.ready());
}

TEST_F(OverlapTest, ALeaseRequestHoldsBackOnlyTheJobsThatOverlapIt) {
  const Loan first = Lent(BorrowFrom("g.0"));
  Awaited<Lease> lease = AskFor("g.0", {.size = UnitCount{1}});
  lessor_->Return(Lent(BorrowFrom("g.1")));
  Awaited<Loan> whole = BorrowFrom("g");
  lessor_->Return(first);
  EXPECT_TRUE(lease.Get().ok());
  EXPECT_EQ(Lent(std::move(whole)).resources.units.size(), 7);
}

TEST_F(OverlapTest, RequestsWaitOutASiblingsLoanThatHasTheirMemory) {
  ASSERT_TRUE(AskFor("g", {.size = UnitCount{1}, .memory = 5 * kGiB}).Get().ok());
  const Loan first = Lent(BorrowFrom("g.0"));
  EXPECT_EQ(first.resources.memory, 3 * kGiB);
  Awaited<Loan> sibling = BorrowFrom("g.1", kGiB);
  Awaited<Loan> later = BorrowFrom("g.0", kGiB);
  Awaited<Lease> lease = AskFor("g.1", {.size = UnitCount{1}});
  Decisions();
  EXPECT_FALSE(sibling.ready() || lease.ready());
  lessor_->Return(first);
  EXPECT_TRUE(lease.Get().ok());
  EXPECT_FALSE(later.ready());
  lessor_->Return(Lent(std::move(sibling)));
  EXPECT_TRUE(later.ready());
}

// Gives a window at every step, and never ends by itself.
class EndlessTask final : public Task {
 public:
  using Task::Task;

 private:
  void Step(const Claim& /*claim*/) override { EndStep(/*last=*/false, TakeWindow(1).value()); }
  void Release() override {}
};

// Jobs that need no driver, over the real lessor.
class JobsTest : public LessorTest {
 protected:
  JobsTest() { dispatcher_ = &jobs_; }
  ~JobsTest() override { store_->Close(); }

  std::shared_ptr<Task> StartEndlessTask() {
    auto task = std::make_shared<EndlessTask>(
        Surroundings{strand_, *clock_, memory_},
        std::make_shared<Borrower>(*lessor_, strand_, *clock_, contexts_, LoanRequest{"ann"}),
        JobReport{},
        [this](const JobReport& job, const Window&) { windows_ += job.ended() ? 0 : 1; });
    strand_.Run([task] { task->Start(); });
    return task;
  }
  absl::StatusOr<AdmittedJob> DryRun(const std::string& lease_id) {
    return jobs_.workspaces().Admit(
        Ann(), {QueueName{lease_id}, hal::TensorSpec::Create(hal::DataType::kInt8, {4}).value(),
                NonzeroOutput::kCount, /*dry_run=*/true});
  }
  Awaited<JobReport> Submit(const Caller& caller, const std::string& lease_id,
                            absl::StatusOr<AdmittedJob> job, const std::string& request_id) {
    Awaited<JobReport> submitted;
    jobs_.Submit(caller, lease_id, std::move(job), request_id, submitted.callback());
    return submitted;
  }

  HostMemory memory_{*clock_, kGiB};
  Dispatcher jobs_{*machine_, *lessor_, *clock_, memory_, /*log_calls=*/false};
  Strand strand_;
  BorrowedContexts contexts_;
  int windows_ = 0;
};

TEST_F(JobsTest, ALeaseRequestWaitsOutAJobWhoseReaderKeepsUp) {
  const std::shared_ptr<Task> task = StartEndlessTask();
  Awaited<Lease> lease = Ask(8);
  for (int window = 0; window < 11; ++window) {
    clock_->Advance(absl::Milliseconds(900));
    task->Resume();
  }
  Decisions();
  EXPECT_EQ(windows_, 12);
  EXPECT_FALSE(lease.ready());
  task->Cancel();
  EXPECT_TRUE(lease.Get().ok());
}

TEST_F(JobsTest, AStalledReaderLosesItsLoanAndBorrowsAnew) {
  const std::shared_ptr<Task> task = StartEndlessTask();
  Awaited<Lease> lease = Ask(7);
  clock_->Advance(absl::Seconds(1));
  EXPECT_TRUE(lease.Get().ok());
  task->Resume();
  EXPECT_EQ(windows_, 2);
  EXPECT_FALSE(Borrow().ready());
}

TEST_F(JobsTest, ASteadyReaderKeepsALeaseRequestWaitingOnlySoLong) {
  const std::shared_ptr<Task> task = StartEndlessTask();
  Awaited<Lease> lease = Ask(7);
  for (int window = 0; window < 20; ++window) {
    ASSERT_EQ(FreeUnits(), 8);
    clock_->Advance(absl::Milliseconds(500));
    task->Resume();
  }
  ASSERT_EQ(FreeUnits(), 1);
  EXPECT_TRUE(lease.Get().ok());
}

TEST_F(JobsTest, ACancelledJobLeavesTheLineAtOnce) {
  const Loan loan = Borrow().Get().value();
  const std::shared_ptr<Task> task = StartEndlessTask();
  task->Cancel();
  EXPECT_EQ(task->report().state, JobState::kCancelled);
  lessor_->Return(loan);
  EXPECT_TRUE(Borrow().ready());
}

TEST_F(JobsTest, ARetryFindsItsJobEvenIfItFailsAdmission) {
  const std::string id = Acquire(1).id;
  const absl::Status refusal = Error(reason::kOverBudget, "no room");
  const JobReport first = Submit(Ann(), id, DryRun(id), "r").Get().value();
  EXPECT_EQ(Submit(Ann(), id, refusal, "r").Get().value().id, first.id);
  EXPECT_EQ(Submit(Ann(), id, refusal, "other").Get().status(), refusal);
  EXPECT_TRUE(HasReason(Submit({"bob"}, id, refusal, "r").Get().status(), reason::kNotAllowed));
}

TEST_F(JobsTest, AFailureOutlastsItsLeaseUnlessTheOwnersReleaseCausedIt) {
  for (const EndReason reason : {EndReason::kReleased, EndReason::kExpired, EndReason::kRevoked}) {
    JobBook book;
    const auto task = std::make_shared<EndlessTask>(
        Surroundings{strand_, *clock_, memory_},
        std::make_shared<Borrower>(*lessor_, strand_, *clock_, contexts_, LoanRequest{}),
        JobReport{.owner = "ann", .queue = {"lease"}}, nullptr);
    book.Keep(task, "");
    task->Abort(EndedError("lease", {reason, clock_->WallNow()}));
    book.ForgetLease("lease");
    EXPECT_EQ(book.FirstUnreportedFailure({"ann"}).has_value(), reason != EndReason::kReleased);
  }
}

}  // namespace

}  // namespace devbroker::server
