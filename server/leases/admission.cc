// The half of Lessor that gives units to requests.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/random_id.h"
#include "server/leases/lessor.h"
#include "server/selection/supply.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

// How long a request waits for the units of ending leases.
constexpr absl::Duration kPatience = absl::Seconds(10);

// A job needs only the answer, which is the same on every device, so any type will do.
Part PartOf(const LoanRequest& request) {
  return {request.selector, Unleased{}, request.memory, /*fallback=*/true};
}

}  // namespace

void Lessor::Acquire(LeaseRequest request, Callback<Lease> granted) {
  Deferred after;
  const MutexLock lock(mutex_);
  Acquisition acquisition{std::move(request), std::move(granted), After(clock_.Now(), kPatience)};
  if (TryAcquire(acquisition, after)) return;
  RetryAt(acquisition.patience_ends);
  acquisitions_.push_back(std::move(acquisition));
}

Lessor::Ticket Lessor::Borrow(LoanRequest request, Callback<Loan> lent) {
  Deferred after;
  const MutexLock lock(mutex_);
  Borrowing borrowing{std::move(request), std::move(lent)};
  const Ticket ticket = ++last_ticket_;
  if (!TryBorrow(ticket, borrowing, after)) borrowings_.emplace(ticket, std::move(borrowing));
  return ticket;
}

void Lessor::Withdraw(Ticket ticket) {
  Deferred after;
  const MutexLock lock(mutex_);
  if (const auto waiting = borrowings_.extract(ticket)) {
    after.Call(waiting.mapped().lent, Error(reason::kJobCancelled, "the job no longer waits"));
    RetryWaiting(after);  // It may have held back jobs for a part of its device.
  }
}

void Lessor::Return(const Loan& loan) {
  Deferred after;
  const MutexLock lock(mutex_);
  ledger_.Move(*loan.device, loan.resources, Use::kBorrowed, Use::kFree);
  RetryWaiting(after);
}

absl::Status Lessor::CheckLoan(const LoanRequest& request) {
  const MutexLock lock(mutex_);
  Selection selection = Choose(PartOf(request));
  if (!selection.refusal) return absl::OkStatus();
  return decisions_.Refuse(request.owner, Purpose::kJob, selection.decision, *selection.refusal);
}

std::vector<Decision> Lessor::Preview(const std::string& owner, std::span<const Part> parts) {
  const MutexLock lock(mutex_);
  Plan plan = MakePlan(parts, ledger_.Freeing({Use::kBorrowed, Use::kEnding}));
  std::vector<Decision> decisions;
  decisions.reserve(plan.placements.size() + 1);
  for (Placement& placement : plan.placements) decisions.push_back(std::move(placement.decision));
  if (plan.refusal) decisions.push_back(std::move(plan.refusing_decision));
  for (Decision& decision : decisions) decisions_.Record(owner, Purpose::kSelect, decision);
  return decisions;
}

absl::StatusOr<Decision> Lessor::SelectInContext(const std::string& owner, Part part,
                                                 const Device* member) {
  constexpr const char* kOutside = "Selected device is not in the given context.";
  part.size = NoUnits{NoUnits::Aim::kFindInContext};
  part.memory.reset();
  const MutexLock lock(mutex_);
  auto [winner, refusal, decision] = Choose(part);
  const bool outside = winner != nullptr && winner != member;
  if (outside) {
    decision.explanation =
        absl::StrCat(kOutside, " The selector chose ", winner->id, ".",
                     decision.explanation.empty() ? "" : " ", decision.explanation);
    decision.selected.clear();
    decision.score = kRejectedScore;
  }
  decisions_.Record(owner, Purpose::kSelect, decision);
  if (!outside) return std::move(decision);
  return WithDetail(MakeError(reason::kNotInContext, kOutside), "decision_id", decision.id);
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

std::vector<Resources> Lessor::NotLeased() {
  const MutexLock lock(mutex_);
  std::vector<Resources> free;
  free.reserve(inventory_.all().size());
  for (const Device& device : inventory_.all()) {
    free.push_back(ledger_.Free(device, {Use::kBorrowed}));
  }
  return free;
}

Selection Lessor::Choose(const Part& part) const {
  return Select(part, inventory_.devices(), [&ledger = ledger_](const Device& device) {
    return ledger.Free(device, {Use::kBorrowed, Use::kEnding});
  });
}

const Device& Lessor::AwaitedFor(const Device& device) const {
  // If no job has its units, what it lacks may be memory that went with a sibling's loan.
  return ledger_.IsLent(device) ? device : device.root();
}

bool Lessor::IsWanted(const Device& device, Ticket ticket) const {
  const auto overlaps = [&](const Device* other) {
    return other != nullptr && Overlap(device, *other);
  };
  for (const auto& [earlier, waiting] : borrowings_) {
    if (earlier >= ticket) break;
    // A job that waits only for an ending lease, which may never stop, holds back no other.
    if (overlaps(waiting.awaited) && ledger_.IsLent(*waiting.awaited)) return true;
  }
  return std::ranges::any_of(acquisitions_, [&](const Acquisition& waiting) {
    return std::ranges::any_of(waiting.awaited, overlaps);
  });
}

bool Lessor::TryAcquire(Acquisition& acquisition, Deferred& after) {
  const LeaseRequest& request = acquisition.request;
  if (LeaseEntry* earlier = table_.FindRequest(request.owner, request.request_id)) {
    ExpireIfDue(*earlier);
    if (earlier->phase == LeaseEntry::Phase::kGranting) {
      earlier->waiters.push_back(std::move(acquisition.granted));
    } else if (const std::optional<LeaseEnd>& end = earlier->record.end) {
      constexpr const char* kAdvice = "this request id is that lease's, so use a new request id";
      ReportEnd(*earlier, EndedError(earlier->record.id, *end, kAdvice),
                std::move(acquisition.granted), after);
    } else {
      after.Call(std::move(acquisition.granted), Snapshot(*earlier));
    }
    return true;
  }

  const bool patient = clock_.Now() < acquisition.patience_ends;
  Plan plan = patient ? MakePlan(request.parts, ledger_, {Use::kBorrowed, Use::kEnding})
                      : MakePlan(request.parts, ledger_, {Use::kBorrowed});
  if (plan.awaited != nullptr) {
    acquisition.awaited.insert(&AwaitedFor(*plan.awaited));
    return false;
  }
  if (!plan.refusal) {
    Grant(acquisition, std::move(plan.placements));
  } else {
    after.Call(
        std::move(acquisition.granted),
        decisions_.Refuse(request.owner, Purpose::kLease, plan.refusing_decision, *plan.refusal));
  }
  return true;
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
  Resources free = ledger_.Free(device);
  const bool lacking = ledger_.IsLent(device) || FindShortfall(part, device, free);
  borrowing.awaited = lacking ? &AwaitedFor(device) : &device;
  if (lacking || IsWanted(device, ticket)) return false;

  ledger_.Move(device, free, Use::kFree, Use::kBorrowed);
  if (&device != request.previous)
    decisions_.Record(request.owner, Purpose::kJob, selection.decision);
  after.Call(borrowing.lent, Loan{&device, std::move(free), selection.decision.id});
  return true;
}

void Lessor::RetryWaiting(Deferred& after) {
  for (auto it = acquisitions_.begin(); it != acquisitions_.end();) {
    it = TryAcquire(*it, after) ? acquisitions_.erase(it) : std::next(it);
  }
  for (auto it = borrowings_.begin(); it != borrowings_.end();) {
    it = TryBorrow(it->first, it->second, after) ? borrowings_.erase(it) : std::next(it);
  }
}

void Lessor::RetryAt(Instant due) {
  clock_.RunAt(due, [this] {
    Deferred after;
    const MutexLock lock(mutex_);
    RetryWaiting(after);
  });
}

void Lessor::Grant(Acquisition& acquisition, std::vector<Placement> placements) {
  LeaseRequest& request = acquisition.request;
  LeaseEntry& entry = table_.Add({
      .id = RandomId("lease"),
      .fencing_token = ++last_fencing_token_,
      .owner = std::move(request.owner),
      .request_id = std::move(request.request_id),
      .ttl = request.ttl,
      .create_time = clock_.WallNow(),
      .labels = std::move(request.labels),
  });
  std::vector<Decision> decisions;
  for (auto& [device, resources, decision] : placements) {
    decision.lease_id = entry.record.id;
    decisions_.Stamp(entry.record.owner, Purpose::kLease, decision);
    entry.devices.push_back(device);
    entry.record.partitions.push_back(
        {device->id, std::move(resources), device->isolation, decision.id});
    decisions.push_back(std::move(decision));
  }
  Move(entry, Use::kFree, Use::kLeased);
  entry.waiters.push_back(std::move(acquisition.granted));
  store_.Grant(entry.record, std::move(decisions),
               [this, &entry](const absl::Status& status) { OnGrantStored(entry, status); });
}

void Lessor::OnGrantStored(LeaseEntry& entry, const absl::Status& status) {
  Deferred after;
  const MutexLock lock(mutex_);
  if (status.ok()) {
    Activate(entry);
    spdlog::info("{} is granted to {}, with fencing token {}", entry.record.id, entry.record.owner,
                 entry.record.fencing_token);
    return Answer(entry, Snapshot(entry), after);
  }
  Answer(entry, status, after);
  Move(entry, Use::kLeased, Use::kFree);
  table_.Remove(entry);
  RetryWaiting(after);
}

}  // namespace devbroker::server
