#ifndef DEVBROKER_SERVER_JOBS_BORROWER_H_
#define DEVBROKER_SERVER_JOBS_BORROWER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "base/strand.h"
#include "server/clock/clock.h"
#include "server/jobs/site.h"
#include "server/leases/lessor.h"

namespace devbroker::server {

// The context that borrowing jobs last used on each device. Making one takes milliseconds, and an
// idle one takes nothing from a lease that is given its units.
struct BorrowedContexts {
  std::map<const Device*, std::shared_ptr<Context>> by_device;
  std::shared_ptr<CallTrace> trace;  // Null unless driver calls are logged.
};

// The site of one job that has no lease. It keeps its loan from step to step, so that a lease
// request waits the job out. If the job's reader stalls, or draws the job out, it returns the loan
// and later borrows anew.
class Borrower final : public Site, public std::enable_shared_from_this<Borrower> {
 public:
  Borrower(Lessor& lessor, Strand& strand, Clock& clock, BorrowedContexts& contexts,
           LoanRequest request)
      : lessor_(lessor),
        strand_(strand),
        clock_(clock),
        contexts_(contexts),
        request_(std::move(request)) {}

  void Enter(Callback<Claim> claimed) override;
  void Withdraw() override { lessor_.Withdraw(ticket_); }
  void Pause() override;
  void Leave() override;

 private:
  std::shared_ptr<Context> ContextFor(const Loan& loan);

  Lessor& lessor_;
  Strand& strand_;
  Clock& clock_;
  BorrowedContexts& contexts_;
  LoanRequest request_;
  Lessor::Ticket ticket_ = 0;
  std::optional<Loan> loan_;
  Claim claim_;  // Valid while there is a loan.
  Instant loan_due_;
  uint64_t steps_ = 0;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_BORROWER_H_
