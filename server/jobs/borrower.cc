#include "server/jobs/borrower.h"

namespace devbroker::server {

void Borrower::Enter(Callback<Claim> claimed) {
  lessor_.Borrow(request_,
                 strand_.Wrap([this, claimed = std::move(claimed)](absl::StatusOr<Loan> loan) {
                   if (!loan.ok()) return claimed(loan.status());
                   loan_ = *std::move(loan);
                   request_.previous = loan_.device;
                   // The memory may be leased the moment that it is returned, so none stays in the
                   // pool.
                   const CallOptions options{.memory_limit = loan_.resources.memory, .trim = true};
                   claimed(Claim{&ContextFor(loan_), options, loan_.decision_id});
                 }));
}

Context& Borrower::ContextFor(const Loan& loan) {
  const auto last = contexts_.find(loan.device);
  if (last != contexts_.end() && last->second.units() != loan.resources.units) {
    last->second.Close([] {});
    contexts_.erase(last);
  }
  return contexts_.try_emplace(loan.device, *loan.device, loan.resources.units).first->second;
}

}  // namespace devbroker::server
