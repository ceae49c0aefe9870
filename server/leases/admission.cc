// Lessor: how requests join the line, and get their units.

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/random_id.h"
#include "server/leases/lessor.h"
#include "server/leases/pass.h"

namespace devbroker::server {

Lessor::Ticket Lessor::Acquire(LeaseRequest request, Callback<Lease> granted,
                               std::function<void(const PlaceInLine&)> waiting) {
  Deferred after;
  const MutexLock lock(mutex_);
  const Ticket ticket = ++last_ticket_;
  if (!dismissed_.ok()) {
    after.Call(std::move(granted), dismissed_);
    return ticket;
  }
  const Rank rank{-int64_t{request.priority}, ticket};
  line_[rank] = {std::move(request), std::move(granted), std::move(waiting), clock_.Now()};
  RetryWaiting(after);
  return ticket;
}

void Lessor::Withdraw(Ticket ticket) {
  Deferred after;
  const MutexLock lock(mutex_);
  const auto in_line =
      std::ranges::find(line_, ticket, [](const auto& place) { return place.first.second; });
  if (in_line != line_.end()) {
    after.Call(std::move(in_line->second.granted),
               Error(reason::kJobCancelled, "the request no longer waits"));
    line_.erase(in_line);
    RetryWaiting(after);
  } else if (const auto borrowing = borrowings_.extract(ticket)) {
    after.Call(borrowing.mapped().lent, Error(reason::kJobCancelled, "the job no longer waits"));
    RetryBorrowing(after);  // It may have held back jobs for a part of its device.
  } else if (const std::optional<std::string> untied = audience_.Remove(ticket)) {
    const absl::StatusOr<LeaseEntry*> entry = FindEntry(*untied);
    if (entry.ok() && !(*entry)->record.end) BeginEnding(**entry, EndReason::kDisconnected);
  }
}

std::vector<Decision> Lessor::Preview(const std::string& owner, std::span<const Part> parts) {
  Deferred after;
  const MutexLock lock(mutex_);
  Plan plan = MakePlan(parts, Pass(*this, after).Unclaimed(), {Use::kBorrowed, Use::kEnding});
  std::vector<Decision> decisions;
  decisions.reserve(plan.placements.size() + 1);
  for (Placement& placement : plan.placements) decisions.push_back(std::move(placement.decision));
  if (plan.refusal) decisions.push_back(std::move(plan.refusing_decision));
  for (Decision& decision : decisions) decisions_.Record(owner, Purpose::kSelect, decision);
  return decisions;
}

void Lessor::RetryWaiting(Deferred& after) {
  Pass(*this, after).ServeAll();
  RetryBorrowing(after);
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
      .priority = request.priority,
      .preemptible = request.preemptible,
      .tenure = {.boot_id = boot_id_, .start = clock_.Now()},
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
  if (!status.ok()) {
    Answer(entry, status, after);
    Move(entry, Use::kLeased, Use::kFree);
    entry.phase = LeaseEntry::Phase::kEnded;
    TellDeparture(entry, after);
    table_.Remove(entry);
    ApplyClosures();
    return RetryWaiting(after);
  }
  entry.phase = LeaseEntry::Phase::kActive;
  entry.activity = std::make_shared<Activity>(clock_);
  if (entry.record.ttl) entry.deadline = After(clock_.Now(), *entry.record.ttl);
  WatchDeadline(entry);
  spdlog::info("{} is granted to {}, with fencing token {}", entry.record.id, entry.record.owner,
               entry.record.fencing_token);
  Answer(entry, Snapshot(entry), after);
  if (entry.device_gone) return BeginEnding(entry, EndReason::kDeviceGone);
  // A request of higher priority may have come while this could not yet be preempted.
  if (entry.record.preemptible && !line_.empty()) RetryWaiting(after);
}

}  // namespace devbroker::server
