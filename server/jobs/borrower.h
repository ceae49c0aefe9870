#ifndef DEVBROKER_SERVER_JOBS_BORROWER_H_
#define DEVBROKER_SERVER_JOBS_BORROWER_H_

#include <map>
#include <utility>

#include "base/strand.h"
#include "server/jobs/site.h"
#include "server/leases/lessor.h"

namespace devbroker::server {

// The context that borrowing jobs last used on each device. Making one takes milliseconds, and an
// idle one takes nothing from a lease that is given its units.
using BorrowedContexts = std::map<const Device*, Context>;

// The site of one job that has no lease. It borrows a device anew for each step, so a caller that
// is slow to read its result holds no units.
class Borrower final : public Site {
 public:
  Borrower(Lessor& lessor, Strand& strand, BorrowedContexts& contexts, LoanRequest request)
      : lessor_(lessor), strand_(strand), contexts_(contexts), request_(std::move(request)) {}

  void Enter(Callback<Claim> claimed) override;
  void Leave() override { lessor_.Return(loan_); }

 private:
  Context& ContextFor(const Loan& loan);

  Lessor& lessor_;
  Strand& strand_;
  BorrowedContexts& contexts_;
  LoanRequest request_;
  Loan loan_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_BORROWER_H_
