#include "server/jobs/borrower.h"

#include <functional>

namespace devbroker::server {
namespace {

// How long a reader may take over one window before its job loses the loan.
constexpr absl::Duration kStall = absl::Seconds(1);
// After this, a job returns its loan at its next window, however steadily that is read.
constexpr absl::Duration kLoanTerm = absl::Seconds(10);

}  // namespace

void Borrower::Enter(Callback<Claim> claimed) {
  ++steps_;
  if (loan_) return strand_.Run(std::bind_front(std::move(claimed), claim_));
  auto lent = [this, claimed = std::move(claimed)](absl::StatusOr<Loan> loan) {
    if (!loan.ok()) return claimed(loan.status());
    request_.previous = loan->device;
    // The memory may be leased the moment that it is returned, so none stays in the pool.
    const CallOptions options{.memory_limit = loan->resources.memory, .trim = true};
    claim_ = {.context = ContextFor(*loan), .options = options, .decision_id = loan->decision_id};
    loan_ = *std::move(loan);
    loan_due_ = After(clock_.Now(), kLoanTerm);
    claimed(claim_);
  };
  ticket_ = lessor_.Borrow(request_, strand_.Wrap(std::move(lent)));
}

void Borrower::Pause() {
  if (clock_.Now() >= loan_due_) return Leave();
  auto leave_if_stalled = [weak = weak_from_this(), steps = steps_] {
    const std::shared_ptr<Borrower> self = weak.lock();
    if (self != nullptr && self->steps_ == steps) self->Leave();
  };
  clock_.RunAt(After(clock_.Now(), kStall), strand_.Wrap(std::move(leave_if_stalled)));
}

void Borrower::Leave() {
  if (const std::optional<Loan> loan = std::exchange(loan_, std::nullopt)) lessor_.Return(*loan);
}

std::shared_ptr<Context> Borrower::ContextFor(const Loan& loan) {
  std::shared_ptr<Context>& last = contexts_.by_device[loan.device];
  if (last == nullptr || last->info().members.front().units != loan.resources.units) {
    if (last != nullptr)
      last->Close();  // A paused job may still refer to it, but has no use for it.
    last = std::make_shared<Context>(*loan.device,
                                     ContextInfo{.members = {{"", loan.resources.units}}},
                                     Context::Family{.trace = contexts_.trace});
  }
  return last;
}

}  // namespace devbroker::server
