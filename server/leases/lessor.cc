// Lessor: a lease's life after its grant.

#include "server/leases/lessor.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/metrics/meters.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

using Phase = LeaseEntry::Phase;

constexpr absl::Duration kSlowEnding = absl::Seconds(1);

absl::Status NotFound(const std::string& id) {
  return Error(reason::kLeaseNotFound, "there is no lease ", Quote(id),
               "; it was never granted here, or it ended long ago");
}

absl::Status CheckNotEnded(const LeaseEntry& entry) {
  if (!entry.record.end) return absl::OkStatus();
  if (entry.end_stored) return EndedError(entry.record.id, *entry.record.end);
  return Error(reason::kLeaseUnsettled, entry.record.id,
               " can't be used while a change to it is being stored; try again");
}

}  // namespace

Lessor::Lessor(const Inventory& inventory, Store& store, Clock& clock, Options options,
               StopWork stop_work)
    : store_(store),
      clock_(clock),
      boot_id_(std::move(options.boot_id)),
      stop_work_(std::move(stop_work)),
      inventory_(&inventory),
      policy_(std::move(options.policy)),
      ledger_(inventory),
      table_(options.ended_to_keep),
      decisions_(inventory, store, clock, options.last_decision_id, policy_.trace) {}

void Lessor::Renew(const Caller& caller, const std::string& id, Callback<Lease> renewed) {
  Deferred after;
  const MutexLock lock(mutex_);
  LeaseEntry* const found = FindOwnActive(caller, id, renewed, after);
  if (found == nullptr) return;
  LeaseEntry& entry = *found;
  // Its timer finds the new deadline when it fires.
  if (entry.record.ttl) entry.deadline = After(clock_.Now(), *entry.record.ttl);
  if (std::exchange(entry.record.tenure.grace_ends, std::nullopt)) StoreTenure(entry);
  after.Call(std::move(renewed), Snapshot(entry));
}

absl::StatusOr<Lease> Lessor::GetActive(const Caller& caller, const std::string& id) {
  const MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const LeaseEntry* entry, FindOwn(caller, id));
  RETURN_IF_ERROR(CheckNotEnded(*entry));
  return Snapshot(*entry);
}

absl::Status Lessor::Authorize(const Caller& caller, const std::string& id) {
  const MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const LeaseEntry* entry, FindOwn(caller, id));
  return CheckNotEnded(*entry);
}

void Lessor::Relabel(const Caller& caller, const std::string& id, const LabelChange& change,
                     Callback<Lease> changed) {
  Deferred after;
  const MutexLock lock(mutex_);
  LeaseEntry* const found = FindOwnActive(caller, id, changed, after);
  if (found == nullptr) return;
  LeaseEntry& entry = *found;
  auto labels = entry.label_changes > 0 ? entry.coming_labels : entry.record.labels;
  for (const std::string& key : change.remove) labels.erase(key);
  for (const auto& [key, value] : change.set) labels[key] = value;
  if (labels.size() > kMaxLabels) {
    return after.Call(std::move(changed),
                      Error(reason::kBadRequest, "the lease would have ", labels.size(),
                            " labels; the limit is ", kMaxLabels));
  }
  ++entry.label_changes;
  entry.coming_labels = labels;
  // The store answers in order, so the entry can't have finished ending before this is called.
  auto stored = [this, &entry, labels, changed = std::move(changed)](const absl::Status& status) {
    Deferred after;
    const MutexLock lock(mutex_);
    if (--entry.label_changes == 0) entry.coming_labels.clear();
    if (!status.ok()) return after.Call(changed, status);
    entry.record.labels = labels;
    after.Call(changed, Snapshot(entry));
  };
  store_.SetLabels(entry.record.fencing_token, std::move(labels), std::move(stored));
}

void Lessor::End(const Caller& caller, const std::string& id, EndReason reason,
                 Callback<Lease> ended) {
  Deferred after;
  const MutexLock lock(mutex_);
  if (LeaseEntry* ending = table_.Find(id); reason == EndReason::kRevoked && caller.admin &&
                                            ending != nullptr && ending->end_stored &&
                                            occupancy_.IsOccupied(id)) {
    ending->waiters.push_back(std::move(ended));
    return Evict(*ending, after);
  }
  LeaseEntry* const found = FindOwnActive(caller, id, ended, after);
  if (found == nullptr) return;
  LeaseEntry& entry = *found;
  entry.waiters.push_back(std::move(ended));
  // Only its owner releases a lease.
  BeginEnding(entry, entry.record.owner == caller.name ? reason : EndReason::kRevoked);
}

absl::Status Lessor::CheckActive(const std::string& id) {
  const MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const LeaseEntry* entry, FindEntry(id));
  return CheckNotEnded(*entry);
}

void Lessor::ConfirmActive(const std::string& id, Done confirmed) {
  Deferred after;
  const MutexLock lock(mutex_);
  LeaseEntry* entry = FindEntry(id).value_or(nullptr);
  if (entry == nullptr) return after.Call(std::move(confirmed), NotFound(id));
  if (!entry->record.end) return after.Call(std::move(confirmed), absl::OkStatus());
  ReportEnd(*entry, EndedError(id, *entry->record.end), std::move(confirmed), after);
}

bool Lessor::HasUnits(const std::string& id) {
  const MutexLock lock(mutex_);
  const LeaseEntry* entry = table_.Find(id);
  return entry != nullptr && entry->phase != Phase::kEnded;
}

absl::StatusOr<Lease> Lessor::Get(const std::string& id) {
  const MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const LeaseEntry* entry, FindEntry(id));
  return Snapshot(*entry);
}

std::vector<Lease> Lessor::List(uint64_t after_token, size_t limit, const LeaseFilter& filter) {
  const MutexLock lock(mutex_);
  std::vector<Lease> leases;
  const auto& live = filter.owner ? table_.LiveOf(*filter.owner) : table_.live();
  for (auto it = live.upper_bound(after_token); it != live.end() && leases.size() < limit; ++it) {
    const LeaseEntry& entry = *it->second;
    if (entry.phase == Phase::kGranting || (entry.end_stored && !filter.include_ending)) continue;
    leases.push_back(Snapshot(entry));
  }
  return leases;
}

absl::StatusOr<LeaseEntry*> Lessor::FindEntry(const std::string& id) {
  LeaseEntry* entry = table_.Find(id);
  if (entry == nullptr || entry->phase == Phase::kGranting) return NotFound(id);
  ExpireIfDue(*entry);  // The deadline counts, however late its timer is.
  return entry;
}

absl::StatusOr<LeaseEntry*> Lessor::FindOwn(const Caller& caller, const std::string& id) {
  ASSIGN_OR_RETURN(LeaseEntry* const entry, FindEntry(id));
  RETURN_IF_ERROR(CheckOwner(caller, entry->record));
  return entry;
}

LeaseEntry* Lessor::FindOwnActive(const Caller& caller, const std::string& id,
                                  const Callback<Lease>& refused, Deferred& after) {
  const absl::StatusOr<LeaseEntry*> found = FindOwn(caller, id);
  if (!found.ok()) {
    after.Call(refused, found.status());
    return nullptr;
  }
  LeaseEntry& entry = **found;
  if (!entry.record.end) return &entry;
  ReportEnd(entry, EndedError(id, *entry.record.end), refused, after);
  return nullptr;
}

void Lessor::ReportEnd(LeaseEntry& entry, absl::Status error, Done told, Deferred& after) {
  if (entry.end_stored) return after.Call(std::move(told), std::move(error));
  entry.awaiting_store.emplace_back(
      [error = std::move(error), told = std::move(told)](const absl::Status& stored) {
        told(stored.ok() ? error : stored);
      });
}

Lease Lessor::Snapshot(const LeaseEntry& entry) const {
  Lease lease{.record = entry.record,
              .simulated = inventory().simulated(),
              .restored = entry.restored,
              .activity = entry.activity};
  if (entry.end_stored) {
    lease.state = entry.phase == Phase::kEnding ? LeaseState::kEnding : LeaseState::kEnded;
    return lease;
  }
  lease.record.end.reset();
  lease.program = entry.program;
  if (entry.activity != nullptr) lease.last_use_time = WallTimeOf(entry.activity->LastUse());
  if (entry.deadline) lease.expire_time = WallTimeOf(*entry.deadline);
  if (entry.record.ttl && policy_.max_lifetime) {
    lease.lifetime_end_time = WallTimeOf(After(entry.record.tenure.start, *policy_.max_lifetime));
  }
  for (const auto& [key, notice] : entry.notices) {
    lease.notices.push_back({notice.reason, notice.message});
    if (notice.deadline) lease.notices.back().deadline = WallTimeOf(*notice.deadline);
  }
  return lease;
}

absl::Time Lessor::WallTimeOf(Instant instant) const {
  return clock_.WallNow() + absl::FromChrono(instant - clock_.Now());
}

void Lessor::Move(const LeaseEntry& entry, Use from, Use to) {
  for (size_t i = 0; i < entry.devices.size(); ++i) {
    if (entry.devices[i] == nullptr) continue;
    ledger_.Move(*entry.devices[i], entry.record.partitions[i].resources, from, to);
  }
}

void Lessor::Answer(LeaseEntry& entry, const absl::StatusOr<Lease>& answer, Deferred& after) {
  for (Callback<Lease>& waiter : std::exchange(entry.waiters, {})) {
    after.Call(std::move(waiter), answer);
  }
}

std::optional<std::pair<Instant, EndReason>> Lessor::Doom(const LeaseEntry& entry) const {
  std::optional<std::pair<Instant, EndReason>> first;
  const auto consider = [&](std::optional<Instant> due, EndReason reason) {
    if (due && (!first || *due < first->first)) first = {*due, reason};
  };
  consider(entry.deadline, EndReason::kExpired);
  for (const auto& [key, notice] : entry.notices) consider(notice.deadline, notice.reason);
  if (entry.record.ttl && policy_.max_lifetime) {
    consider(After(entry.record.tenure.start, *policy_.max_lifetime), EndReason::kLifetimeReached);
  }
  if (entry.record.ttl && entry.record.use == LeaseUse::kJobs && policy_.idle_timeout) {
    consider(After(entry.activity->LastUse(), *policy_.idle_timeout), EndReason::kIdle);
  }
  return first;
}

void Lessor::WatchDeadline(LeaseEntry& entry) {
  clock_.Cancel(entry.timer);
  if (const auto doom = Doom(entry)) {
    entry.timer = clock_.RunAt(doom->first, [this, id = entry.record.id] { OnDeadline(id); });
  }
}

void Lessor::OnDeadline(const std::string& id) {
  const MutexLock lock(mutex_);
  const absl::StatusOr<LeaseEntry*> entry = FindEntry(id);
  if (entry.ok() && (*entry)->phase == Phase::kActive) WatchDeadline(**entry);
}

void Lessor::ExpireIfDue(LeaseEntry& entry) {
  if (entry.phase != Phase::kActive) return;
  const auto doom = Doom(entry);
  if (doom && doom->first <= clock_.Now()) BeginEnding(entry, doom->second);
}

void Lessor::BeginEnding(LeaseEntry& entry, EndReason reason, std::optional<absl::Time> time) {
  const LeaseEnd end{reason, time.value_or(clock_.WallNow())};
  clock_.Cancel(entry.timer);
  entry.phase = Phase::kEnding;
  entry.record.end = end;
  Move(entry, Use::kLeased, Use::kEnding);
  StoreEnd(entry, end);
}

void Lessor::StoreEnd(LeaseEntry& entry, LeaseEnd end) {
  store_.End(entry.record.fencing_token, end,
             [this, &entry, end](const absl::Status& status) { OnEndStored(entry, end, status); });
}

void Lessor::OnEndStored(LeaseEntry& entry, LeaseEnd end, const absl::Status& status) {
  Deferred after;
  const MutexLock lock(mutex_);
  // Jobs pass their cause on to their callers, so they are stopped only now. No step has begun
  // since the lease began to end.
  if (!std::exchange(entry.work_told_to_stop, true)) {
    after.Call(stop_work_, entry.record.id, status.ok() ? EndedError(entry.record.id, end) : status,
               [this, &entry] { OnWorkStopped(entry); });
  }
  for (Done& waiter : std::exchange(entry.awaiting_store, {}))
    after.Call(std::move(waiter), status);
  if (!status.ok()) {
    // The units stay taken: a restart would bring this lease back.
    Answer(entry, status, after);
    clock_.RunAt(After(clock_.Now(), kStoreRetry), [this, &entry, end] { StoreEnd(entry, end); });
    return;
  }
  entry.end_stored = true;
  spdlog::info("{} of {} {}", entry.record.id, entry.record.owner, PastTense(end.reason));
  meters::LeaseEnded(WordFor(end.reason));
  TellEnd(entry, after);
  if (!entry.work_stopped || occupancy_.IsOccupied(entry.record.id)) {
    entry.timer = clock_.RunAt(After(clock_.Now(), kSlowEnding),
                               [this, id = entry.record.id] { OnSlowEnding(id); });
    // However slowly it stops, it has left its owner's quota, and may make a preemption needless.
    if (!line_.empty()) RetryWaiting(after);
  }
  FinishEndingIfReady(entry, after);
}

void Lessor::OnWorkStopped(LeaseEntry& entry) {
  Deferred after;
  const MutexLock lock(mutex_);
  entry.work_stopped = true;
  FinishEndingIfReady(entry, after);
}

void Lessor::OnSlowEnding(const std::string& id) {
  Deferred after;
  const MutexLock lock(mutex_);
  if (LeaseEntry* entry = table_.Find(id)) Answer(*entry, Snapshot(*entry), after);
}

void Lessor::FinishEndingIfReady(LeaseEntry& entry, Deferred& after) {
  if (!entry.end_stored || !entry.work_stopped || occupancy_.IsOccupied(entry.record.id)) return;
  clock_.Cancel(entry.timer);
  Move(entry, Use::kEnding, Use::kFree);
  entry.phase = Phase::kEnded;
  Answer(entry, Snapshot(entry), after);
  TellDeparture(entry, after);
  const bool was_unseated = std::ranges::count(entry.devices, nullptr) > 0;
  Retire(entry);
  if (was_unseated) ApplyClosures();
  for (auto& [ticket, borrowing] : borrowings_) borrowing.awaited = nullptr;  // It may do better.
  RetryWaiting(after);
}

void Lessor::Retire(LeaseEntry& entry) {
  if (const std::optional<uint64_t> forgotten = table_.Retire(entry)) store_.Forget(*forgotten);
  heartbeat_.SetWanted(!table_.live().empty());
}

}  // namespace devbroker::server
