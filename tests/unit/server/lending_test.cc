// Loans to jobs with no lease, and choices that take nothing.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "server/jobs/dispatcher.h"
#include "tests/unit/selection/machines.h"
#include "tests/unit/server/lessor_fixture.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(LessorTest, JobsBorrowWhatIsNotLeasedInTurnAndAfterLeaseRequests) {
  Acquire(6);
  const Loan first = Borrow().Get().value();
  EXPECT_THAT(first.resources.units, ElementsAre(6, 7));
  Answer<Loan> second = Borrow();
  Answer<Lease> lease = Ask(1);
  clock_.Advance(absl::Seconds(20));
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

TEST_F(LessorTest, WaitingJobsKeepTheirOrderAndMoveToADeviceThatComesFree) {
  Restart(MachineOf({{"cuda", "a"}, {"native_cpu", "b", hal::DeviceType::kCpu}}));
  const std::string gpu_lease = Acquire(8).id;
  const Loan first = Borrow().Get().value();
  Answer<Loan> second = Borrow();
  Answer<Loan> third = Borrow();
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
  const Device* gpu = lessor_->inventory().Find("cuda-a");
  const Device* cpu = lessor_->inventory().Find("native_cpu-b");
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

  Answer<Lease> AskFor(const std::string& id, Part part = {}) {
    part.selector = IdSelector{id};
    return Ask({.parts = {std::move(part)}});
  }
  Answer<Loan> BorrowFrom(const std::string& id, uint64_t memory = 0) {
    Answer<Loan> loan(*disk_);
    loan.ticket = lessor_->Borrow({"ann", IdSelector{id}, memory}, loan.callback());
    return loan;
  }
};

TEST_F(OverlapTest, ALeaseOnADeviceThatIsNowHiddenCarriesOnAndKeepsItsUnits) {
  const Lease half = AskFor("g.1").Get().value();
  EXPECT_TRUE(half.simulated);
  Restart(Simulate(kHalvedGpu));
  EXPECT_TRUE(Renew(Ann(), half.record.id).ok());
  EXPECT_THAT(lessor_->NotLeased()[0].second.units, ElementsAre(0, 1, 2, 3));
  EXPECT_TRUE(Release(half.record.id).Get().value().simulated);
  EXPECT_TRUE(AskFor("g").Get().ok());
}

TEST_F(OverlapTest, HalvesAreLentAtOnceAndAJobForTheWholeKeepsItsPlaceInLine) {
  const Loan first = BorrowFrom("g.0").Get().value();
  const Loan second = BorrowFrom("g.1").Get().value();
  Answer<Loan> whole = BorrowFrom("g");
  lessor_->Return(first);
  Answer<Loan> later = BorrowFrom("g.0");
  EXPECT_FALSE(whole.ready() || later.ready());
  lessor_->Return(second);
  EXPECT_FALSE(later.ready());
  const Loan all = whole.Get().value();
  EXPECT_EQ(all.resources.units.size(), 8);
  lessor_->Return(all);
  EXPECT_TRUE(later.ready());
}

TEST_F(OverlapTest, AWithdrawnJobHoldsBackNoOther) {
  ASSERT_TRUE(BorrowFrom("g.0").Get().ok());
  const Lessor::Ticket whole = BorrowFrom("g").ticket;
  Answer<Loan> later = BorrowFrom("g.1");
  EXPECT_FALSE(later.ready());
  lessor_->Withdraw(whole);
  EXPECT_TRUE(later.ready());
}

TEST_F(OverlapTest, ALeaseRequestHoldsBackOnlyTheJobsThatOverlapIt) {
  const Loan first = BorrowFrom("g.0").Get().value();
  Answer<Lease> lease = AskFor("g.0", {.size = UnitCount{1}});
  lessor_->Return(BorrowFrom("g.1").Get().value());
  Answer<Loan> whole = BorrowFrom("g");
  lessor_->Return(first);
  EXPECT_TRUE(lease.Get().ok());
  EXPECT_EQ(whole.Get().value().resources.units.size(), 7);
}

TEST_F(OverlapTest, RequestsWaitOutASiblingsLoanThatHasTheirMemory) {
  ASSERT_TRUE(AskFor("g", {.size = UnitCount{1}, .memory = 5 * kGiB}).Get().ok());
  const Loan first = BorrowFrom("g.0").Get().value();
  EXPECT_EQ(first.resources.memory, 3 * kGiB);
  Answer<Loan> sibling = BorrowFrom("g.1", kGiB);
  Answer<Loan> later = BorrowFrom("g.0", kGiB);
  Answer<Lease> lease = AskFor("g.1", {.size = UnitCount{1}});
  EXPECT_FALSE(sibling.ready() || lease.ready());
  lessor_->Return(first);
  EXPECT_TRUE(lease.Get().ok());
  EXPECT_FALSE(later.ready());
  lessor_->Return(sibling.Get().value());
  EXPECT_TRUE(later.ready());
}

// Gives a window at every step, and never ends by itself.
class EndlessTask final : public Task {
 public:
  using Task::Task;

 private:
  void Step(const Claim& /*claim*/) override { EndStep(/*last=*/false, TakeWindow(1, "").value()); }
  absl::string_view kind() const override { return "endless"; }
  void Release() override {}
};

// Jobs that need no driver, over the real lessor.
class JobsTest : public LessorTest {
 protected:
  JobsTest() { stop_work_ = std::bind_front(&Dispatcher::StopWork, &jobs_); }
  ~JobsTest() override { disk_.reset(); }

  std::shared_ptr<Task> StartEndlessTask() {
    auto task = std::make_shared<EndlessTask>(
        Surroundings{strand_, clock_, memory_},
        std::make_shared<Borrower>(*lessor_, strand_, clock_, contexts_, LoanRequest{"ann"}),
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
  Answer<JobReport> Submit(const Caller& caller, const std::string& lease_id,
                           absl::StatusOr<AdmittedJob> job, const std::string& request_id) {
    Answer<JobReport> submitted(*disk_);
    jobs_.Submit(caller, lease_id, std::move(job), request_id, submitted.callback());
    return submitted;
  }

  HostMemory memory_{clock_, kGiB};
  Dispatcher jobs_{*lessor_, clock_, memory_, /*log_calls=*/false};
  Strand strand_;
  BorrowedContexts contexts_;
  int windows_ = 0;
};

TEST_F(JobsTest, ALeaseRequestWaitsOutAJobWhoseReaderKeepsUp) {
  const std::shared_ptr<Task> task = StartEndlessTask();
  Answer<Lease> lease = Ask(8);
  for (int window = 0; window < 11; ++window) {
    clock_.Advance(absl::Milliseconds(900));
    task->Resume();
  }
  EXPECT_EQ(windows_, 12);
  EXPECT_FALSE(lease.ready());
  task->Cancel();
  EXPECT_TRUE(lease.Get().ok());
}

TEST_F(JobsTest, AStalledReaderLosesItsLoanAndBorrowsAnew) {
  const std::shared_ptr<Task> task = StartEndlessTask();
  Answer<Lease> lease = Ask(7);
  clock_.Advance(absl::Seconds(1));
  EXPECT_TRUE(lease.Get().ok());
  task->Resume();
  EXPECT_EQ(windows_, 2);
  EXPECT_FALSE(Borrow().ready());
}

TEST_F(JobsTest, ASteadyReaderKeepsALeaseRequestWaitingOnlySoLong) {
  const std::shared_ptr<Task> task = StartEndlessTask();
  Answer<Lease> lease = Ask(7);
  for (int window = 0; window < 20; ++window) {
    ASSERT_EQ(FreeUnits(), 8);
    clock_.Advance(absl::Milliseconds(500));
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
        Surroundings{strand_, clock_, memory_},
        std::make_shared<Borrower>(*lessor_, strand_, clock_, contexts_, LoanRequest{}),
        JobReport{.owner = "ann", .queue = {"lease"}}, nullptr);
    book.Keep(task, "");
    task->Abort(EndedError("lease", {reason, clock_.WallNow()}));
    book.ForgetLease("lease");
    EXPECT_EQ(book.FirstUnreportedFailure({"ann"}).has_value(), reason != EndReason::kReleased);
  }
}

}  // namespace
}  // namespace devbroker::server
