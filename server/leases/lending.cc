// Lessor: loans to jobs with no lease, and other choices of a device that take nothing.

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "server/leases/lessor.h"

namespace devbroker::server {
namespace {

// A job needs only the answer, which is the same on every device, so any type will do.
Part PartOf(const LoanRequest& request) {
  return {request.selector, Unleased{}, request.memory, /*fallback=*/true};
}

}  // namespace

Lessor::Ticket Lessor::Borrow(LoanRequest request, Callback<Loan> lent) {
  Deferred after;
  const MutexLock lock(mutex_);
  Borrowing borrowing{std::move(request), std::move(lent)};
  const Ticket ticket = ++last_ticket_;
  if (!TryBorrow(ticket, borrowing, after)) borrowings_.emplace(ticket, std::move(borrowing));
  return ticket;
}

void Lessor::Return(const Loan& loan) {
  Deferred after;
  const MutexLock lock(mutex_);
  if (const auto booked = loans_.extract(loan.ticket)) {
    ledger_.Move(*booked.mapped().device, loan.resources, Use::kBorrowed, Use::kFree);
  }
  const auto awaits = [](const auto& place) { return !place.second.awaited.empty(); };
  std::ranges::any_of(line_, awaits) ? RetryWaiting(after) : RetryBorrowing(after);
}

absl::Status Lessor::CheckLoan(const LoanRequest& request) {
  const MutexLock lock(mutex_);
  Selection selection = Choose(PartOf(request));
  if (!selection.refusal) return absl::OkStatus();
  return decisions_.Refuse(request.owner, Purpose::kJob, selection.decision, *selection.refusal);
}

absl::StatusOr<Decision> Lessor::SelectInContext(const std::string& owner, Part part,
                                                 const Device* member) {
  constexpr const char* kOutside = "Selected device is not in the given context.";
  part.size = NoUnits{NoUnits::Aim::kFindInContext};
  part.memory.reset();
  const MutexLock lock(mutex_);
  auto [winner, refusal, decision] = Choose(part);
  const bool outside = winner != nullptr && (member == nullptr || winner->id != member->id);
  if (outside) {
    decision.explanation =
        absl::StrCat(kOutside, " The selector chose ", winner->id, ".",
                     decision.explanation.empty() ? "" : " ", decision.explanation);
    decision.selected.clear();
    decision.score = kRejectedScore;
  }
  decisions_.Record(owner, Purpose::kSelect, decision);
  if (!outside) return std::move(decision);
  return MakeError(reason::kNotInContext, kOutside,
                   {{"decision_id", absl::StrCat(decision.id)}, {"selected", winner->id}});
}

absl::StatusOr<const Device*> Lessor::Resolve(const std::string& owner, const Selector& selector) {
  const MutexLock lock(mutex_);
  Selection selection = Choose({selector, NoUnits{}});
  if (selection.refusal) {
    return decisions_.Refuse(owner, Purpose::kJob, selection.decision, *selection.refusal);
  }
  decisions_.Record(owner, Purpose::kJob, selection.decision);
  return selection.device;
}

std::vector<std::pair<const Device*, Resources>> Lessor::NotLeased() {
  const MutexLock lock(mutex_);
  std::vector<std::pair<const Device*, Resources>> free;
  free.reserve(ledger_.visible().size());
  for (const Device& device : ledger_.visible()) {
    Offer offer = ledger_.OfferOf(device, {Use::kBorrowed}, /*even_if_closed=*/true);
    free.emplace_back(&device, offer.bar.empty() ? std::move(offer.free) : Resources());
  }
  return free;
}

void Lessor::RetryBorrowing(Deferred& after) {
  for (auto it = borrowings_.begin(); it != borrowings_.end();) {
    it = TryBorrow(it->first, it->second, after) ? borrowings_.erase(it) : std::next(it);
  }
}

bool Lessor::TryBorrow(Ticket ticket, Borrowing& borrowing, Deferred& after) {
  if (borrowing.awaited != nullptr && ledger_.IsLent(*borrowing.awaited)) return false;
  const LoanRequest& request = borrowing.request;
  const Part part = PartOf(request);
  Selection selection = Choose(part);
  if (selection.refusal) {
    after.Call(borrowing.lent, decisions_.Refuse(request.owner, Purpose::kJob, selection.decision,
                                                 *selection.refusal));
    return true;
  }
  const Device& device = *selection.device;
  auto [free, bar] = ledger_.OfferOf(device);
  const bool lacking = ledger_.IsLent(device) || !bar.empty() || FindShortfall(part, device, free);
  borrowing.awaited = lacking ? &AwaitedFor(device) : &device;
  if (lacking || IsWanted(device, ticket)) return false;

  ledger_.Move(device, free, Use::kFree, Use::kBorrowed);
  if (&device != request.previous) {
    decisions_.Record(request.owner, Purpose::kJob, selection.decision);
  }
  const Loan& loan = loans_[ticket] = {&device, std::move(free), selection.decision.id, ticket};
  after.Call(borrowing.lent, loan);
  return true;
}

const Device& Lessor::AwaitedFor(const Device& device) const {
  // If no job has its units, what it lacks may be memory that went with a sibling's loan.
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): devices outlive the lessor.
  return ledger_.IsLent(device) ? device : device.root();
}

bool Lessor::IsWanted(const Device& device, Ticket ticket) const {
  const auto contends = [&](const Device* other) {
    return other != nullptr && Contend(device, *other);
  };
  for (const auto& [earlier, waiting] : borrowings_) {
    if (earlier >= ticket) break;
    // A job that waits only for an ending lease, which may never stop, holds back no other.
    if (contends(waiting.awaited) && ledger_.IsLent(*waiting.awaited)) return true;
  }
  return std::ranges::any_of(line_, [&](const auto& place) {
    return std::ranges::any_of(place.second.awaited, contends);
  });
}

Selection Lessor::Choose(const Part& part) const {
  return Select(part, ledger_.visible(),
                [this](const Device& device) ABSL_NO_THREAD_SAFETY_ANALYSIS {
                  return ledger_.OfferOf(device, {Use::kBorrowed, Use::kEnding});
                });
}

}  // namespace devbroker::server
