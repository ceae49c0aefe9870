// Simulation: what clients do, and what they hear.

#include <algorithm>

#include "base/error.h"
#include "tests/model/simulation.h"
#include "tests/model/translation.h"

namespace devbroker::model {
namespace {

using server::Lease;
using server::LeaseEvent;

constexpr size_t kRemembered = 12;  // Of earlier requests, and of ended leases.

server::Caller Admin() { return {"admin", /*admin=*/true}; }

}  // namespace

Wish Simulation::RandomWish() {
  Wish wish{.gpu = Chance(65), .distinct = Chance(30)};
  if (Chance(55)) wish.device = Below(kDeviceCount);
  if (Chance(70)) {
    wish.count = 1 + Below(Chance(85) ? 2 : 9);
  } else if (Chance(60)) {
    wish.exact = Units{1} << Below(8);
    if (Chance(30)) wish.exact |= wish.exact >> 1;
  }
  if (Chance(30)) wish.memory = kGiB / 2 * (1 + Below(Chance(80) ? 4 : 18));
  return wish;
}

Request Simulation::RandomRequest() {
  if (!repeatable_.empty() && Chance(10)) {
    Request repeat = *AnyOf(repeatable_);
    if (Chance(10)) repeat.owner = Below(kOwners);
    if (Chance(10)) repeat.wishes = {RandomWish()};
    return repeat;
  }
  Request request{.owner = static_cast<int>(Below(kOwners)),
                  .ttl = Chance(4) ? kNever : 1000 * (1 + Below(8)),
                  .priority = Chance(60) ? 0 : static_cast<int>(Below(4)) - 1,
                  .preemptible = Chance(50)};
  if (Chance(30)) request.wait = Chance(2) ? 600'000 : 500 * Below(12);
  do {
    request.wishes.push_back(RandomWish());
  } while (request.wishes.size() < 3 && Chance(15));
  if (Chance(40)) {
    request.request_id = ++last_request_id_;
    repeatable_.push_back(request);
    if (repeatable_.size() > kRemembered) repeatable_.pop_front();
  }
  return request;
}

void Simulation::Acquire() {
  const Request request = RandomRequest();
  const Serial serial = ++last_serial_;
  Note("request ", serial, ": ", Describe(request));
  model_.Asked(serial, request, settled_);
  requests_[serial] = 0;
  const Ticket ticket = lessor_->Acquire(
      LeaseRequestOf(request),
      Once<Lease>([this, serial, owner = request.owner](const absl::StatusOr<Lease>& lease) {
        requests_.erase(serial);
        if (!lease.ok()) return OnRefusal(serial, lease.status());
        const std::vector<Holding> holdings = HoldingsOf(*lease);
        const uint64_t token = lease->record.fencing_token;
        Note("request ", serial, " gets ", lease->record.id, ", token ", token, Describe(holdings));
        if (model_.Granted(serial, lease->record.id, token, holdings)) Hold(*lease, owner);
      }));
  if (requests_.contains(serial)) requests_[serial] = ticket;
}

void Simulation::OnRefusal(Serial serial, const absl::Status& error) {
  Note("request ", serial, " is refused: ", error.message());
  const std::optional<Refusal> refusal = RefusalOf(error);
  model_.Require(refusal && (refusal != Refusal::kDisk || disk_->failing()), "a stray error");
  model_.Refused(serial, refusal.value_or(Refusal::kDisk));
}

void Simulation::Cancel() {
  if (!jobs_.empty() && Chance(30)) {
    const auto [serial, ticket] = *AnyOf(jobs_);
    Note("cancel job ", serial);
    lessor_->Withdraw(ticket);
  } else if (!requests_.empty()) {
    const auto [serial, ticket] = *AnyOf(requests_);
    Note("cancel request ", serial);
    model_.Cancelled(serial);
    lessor_->Withdraw(ticket);
  } else {
    Renew();
  }
}

void Simulation::Hold(const Lease& lease, int owner) {
  const uint64_t token = lease.record.fencing_token;
  holders_[token] = {lease.record.id, owner, lease.activity};
  lessor_->Watch({OwnerName(owner)}, lease.record.id, /*tied=*/false,
                 std::bind_front(&Simulation::OnEvent, this, token));
}

void Simulation::OnEvent(uint64_t token, const absl::StatusOr<LeaseEvent>& event) {
  if (crashed_ || HasReason(event.status(), reason::kShuttingDown)) return;
  if (!event.ok() || !holders_.contains(token)) return model_.Require(false, "a stray event");
  if (event->kind == LeaseEvent::Kind::kCurrent) return;
  const Lease& lease = event->lease;
  Note(lease.record.id, " hears: ", event->message);
  if (event->kind == LeaseEvent::Kind::kEnded) {
    model_.Ended(lease.record.id, EndOf(lease.record.end->reason));
    former_holders_.push_back({lease.record.id, holders_[token].owner});
    if (former_holders_.size() > kRemembered) former_holders_.pop_front();
    holders_.erase(token);
    return;
  }
  Millis preemption = kNever;
  Millis drain = kNever;
  for (const server::Notice& notice : lease.notices) {
    Millis& first = notice.reason == server::EndReason::kPreempted ? preemption : drain;
    first = std::min(first, TimeOf(notice.deadline));
  }
  model_.Noticed(lease.record.id, preemption, drain);
}

const Simulation::Holder* Simulation::RandomHolder() {
  if (!holders_.empty() && Chance(92)) return &AnyOf(holders_)->second;
  return former_holders_.empty() ? nullptr : &*AnyOf(former_holders_);
}

void Simulation::Renew() {
  const Holder* const holder = RandomHolder();
  if (holder == nullptr) return Acquire();
  const std::string id = holder->id;
  Note("renew ", id);
  lessor_->Renew({OwnerName(holder->owner)}, id,
                 Once<Lease>([this, id](const absl::StatusOr<Lease>& lease) {
                   if (!lease.ok()) return CheckLeaseError(id, lease.status());
                   model_.Renewed(id, TimeOf(lease->expire_time));
                 }));
}

void Simulation::Release() {
  const Holder* const holder = RandomHolder();
  holder == nullptr ? Acquire() : EndLease(*holder, /*by_admin=*/Chance(10));
}

void Simulation::EndLease(const Holder& holder, bool by_admin) {
  const std::string id = holder.id;
  Note(by_admin ? "revoke " : "release ", id);
  model_.AskedToEnd(id, by_admin ? End::kRevoked : End::kReleased);
  lessor_->End(
      by_admin ? Admin() : server::Caller{OwnerName(holder.owner)}, id,
      server::EndReason::kReleased, Once<Lease>([this, id](const absl::StatusOr<Lease>& lease) {
        if (!lease.ok()) return CheckLeaseError(id, lease.status());
        // The watcher hears of an end only from the commit that stores it.
        model_.Require(
            std::ranges::none_of(holders_, [&](const auto& it) { return it.second.id == id; }),
            "a release is acknowledged before it is stored");
      }));
}

void Simulation::Relabel() {
  const Holder* const holder = RandomHolder();
  if (holder == nullptr) return Acquire();
  const std::string id = holder->id;
  const std::string label = absl::StrCat(++last_serial_);
  Note("label ", id, " with ", label);
  lessor_->Relabel(Admin(), id, {.set = {{"label", label}}},
                   Once<Lease>([this, id, label](const absl::StatusOr<Lease>& lease) {
                     if (lease.ok()) return model_.Relabelled(id, label);
                     if (!HasReason(lease.status(), reason::kStoreFailed)) {
                       CheckLeaseError(id, lease.status());
                     }
                   }));
}

void Simulation::ToggleUse() {
  if (holders_.empty()) return Acquire();
  Holder& holder = AnyOf(holders_)->second;
  holder.use = holder.use ? std::nullopt : std::optional(holder.activity->Begin());
  Note(holder.id, holder.use ? " is busy" : " is no longer busy");
  model_.SetBusy(holder.id, holder.use.has_value());
}

void Simulation::ToggleTie() {
  if (holders_.empty()) return Acquire();
  Holder& holder = AnyOf(holders_)->second;
  Note(holder.tie ? "close the stream of " : "tie a stream to ", holder.id);
  if (holder.tie) {
    model_.AskedToEnd(holder.id, End::kDisconnected);
    lessor_->Withdraw(*std::exchange(holder.tie, std::nullopt));
  } else {
    holder.tie = lessor_->Watch(Admin(), holder.id, /*tied=*/true, [](const auto& /*event*/) {});
  }
}

void Simulation::CheckLeaseError(const std::string& id, const absl::Status& error) {
  Note(id, " gets the error: ", error.message());
  const std::optional<Refusal> refusal = RefusalOf(error);
  model_.Require(refusal == Refusal::kEnded || (refusal == Refusal::kDisk && disk_->failing()),
                 "a stray error");
  model_.RefusedAsEnded(id);
}

void Simulation::Borrow() {
  const Serial serial = ++last_serial_;
  server::LoanRequest request{.owner = OwnerName(0)};
  if (Chance(60)) request.selector = server::IdSelector{IdOf(Below(kDeviceCount))};
  if (Chance(30)) request.memory = Below(5) * kGiB;
  Note("job ", serial, " borrows ", server::Describe(request.selector));
  jobs_[serial] = 0;
  const Ticket ticket = lessor_->Borrow(
      request, Once<server::Loan>([this, serial](const absl::StatusOr<server::Loan>& loan) {
        jobs_.erase(serial);
        if (!loan.ok()) return Note("job ", serial, " is refused: ", loan.status().message());
        const Holding lent = HoldingOf(loan->device->id, loan->resources);
        Note("job ", serial, " is lent", Describe(std::vector{lent}));
        model_.Lent(serial, lent);
        loans_[serial] = *loan;
      }));
  if (jobs_.contains(serial)) jobs_[serial] = ticket;
}

void Simulation::Return() {
  if (loans_.empty()) return Renew();
  const auto returned = loans_.extract(AnyOf(loans_));
  Note("job ", returned.key(), " is done");
  model_.Returned(returned.key());
  lessor_->Return(returned.mapped());
}

}  // namespace devbroker::model
