// Lessor: how requests join the line, and get their units.

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/random_id.h"
#include "server/leases/lessor.h"
#include "server/leases/pass.h"
#include "server/metrics/meters.h"

namespace devbroker::server {
namespace {

std::string DescribeAll(std::span<const Part> parts) {
  constexpr size_t kShown = 8;
  std::string text =
      absl::StrJoin(parts.first(std::min(parts.size(), kShown)), "; ",
                    [](std::string* out, const Part& part) { *out += Describe(part); });
  if (parts.size() > kShown) absl::StrAppend(&text, "; and ", parts.size() - kShown, " more");
  return text;
}

}  // namespace

Lessor::Ticket Lessor::Acquire(LeaseRequest request, Callback<Lease> granted,
                               std::function<void(const PlaceInLine&)> waiting) {
  Deferred after;
  const MutexLock lock(mutex_);
  const Ticket ticket = ++last_ticket_;
  if (!dismissed_.ok()) {
    after.Call(std::move(granted), dismissed_);
    return ticket;
  }
  for (Part& part : request.parts) part.use = request.use;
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
  } else if (occupancy_.present().contains(ticket)) {
    // When the daemon stops, an occupant loses its stream, but its program runs on.
    if (!dismissed_.ok()) return;
    audience_.Remove(ticket);
    OnOccupantGone(*table_.Find(occupancy_.Remove(ticket)), after);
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

std::vector<Waiter> Lessor::Waiters(size_t after_position, size_t limit,
                                    const std::optional<std::string>& owner) {
  const MutexLock lock(mutex_);
  std::vector<Waiter> waiters;
  uint32_t position = 0;
  for (const auto& [rank, acquisition] : line_) {
    if (++position <= after_position) continue;
    if (waiters.size() == limit) break;
    const LeaseRequest& request = acquisition.request;
    if (owner && request.owner != *owner) continue;
    waiters.push_back({position, request.owner, request.priority, WallTimeOf(acquisition.arrival),
                       DescribeAll(request.parts), acquisition.reason, request.labels});
  }
  return waiters;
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
      .use = request.use,
  });
  std::vector<Decision> decisions;
  for (auto& [device, resources, decision, isolation, stance] : placements) {
    decision.lease_id = entry.record.id;
    decisions_.Stamp(entry.record.owner, Purpose::kLease, decision);
    entry.devices.push_back(device);
    entry.record.partitions.push_back({device->id, std::move(resources), isolation, decision.id,
                                       device->units(), device->info.type});
    decisions.push_back(std::move(decision));
  }
  Move(entry, Use::kFree, Use::kLeased);
  Furnish(entry);
  entry.waiters.push_back(std::move(acquisition.granted));
  store_.Grant(entry.record, std::move(decisions),
               [this, &entry, arrival = acquisition.arrival](const absl::Status& status) {
                 OnGrantStored(entry, arrival, status);
               });
}

void Lessor::OnGrantStored(LeaseEntry& entry, Instant arrival, const absl::Status& status) {
  Deferred after;
  const MutexLock lock(mutex_);
  if (!status.ok()) {
    meters::Refused(status);
    Answer(entry, status, after);
    Move(entry, Use::kLeased, Use::kFree);
    entry.phase = LeaseEntry::Phase::kEnded;
    TellDeparture(entry, after);
    table_.Remove(entry);
    heartbeat_.SetWanted(!table_.live().empty());
    ApplyClosures();
    return RetryWaiting(after);
  }
  entry.phase = LeaseEntry::Phase::kActive;
  entry.activity = std::make_shared<Activity>(clock_);
  if (entry.record.ttl) entry.deadline = After(clock_.Now(), *entry.record.ttl);
  WatchDeadline(entry);
  heartbeat_.SetWanted(true);
  meters::LeaseGranted(absl::FromChrono(clock_.Now() - arrival));
  spdlog::info("{} is granted to {}, with fencing token {}", entry.record.id, entry.record.owner,
               entry.record.fencing_token);
  Answer(entry, Snapshot(entry), after);
  if (entry.device_gone) return BeginEnding(entry, EndReason::kDeviceGone);
  // A request of higher priority may have come while this could not yet be preempted.
  if (entry.record.preemptible && !line_.empty()) RetryWaiting(after);
}

}  // namespace devbroker::server
