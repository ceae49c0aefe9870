// Model: time, the disk, and a lease's life after its grant.

#include "tests/model/model.h"

#include <algorithm>

namespace devbroker::model {

void Model::Require(bool holds, std::string_view promise) {
  if (!holds && violation_.empty()) violation_ = promise;
}

void Model::Pass(Millis time) {
  now_ += time;
  GatherExcuses();
}

void Model::Change(const Conditions& conditions) {
  recent_.push_back(conditions);
  const auto lost = [&](const Holding& held) { return conditions.machine.Lost(held); };
  for (auto& [id, lease] : leases_) {
    if (std::ranges::any_of(lease.holdings, lost)) lease.fates.insert(End::kDeviceGone);
  }
  std::erase_if(loans_, [&](const auto& loan) { return !conditions.machine.Lists(loan.second); });
  GatherExcuses();
}

void Model::Committed(bool failed) {
  ++commits_;
  last_commit_ = now_;
  if (failed) last_failure_ = now_;
  recent_.erase(recent_.begin(), recent_.end() - 1);
  for (auto& [id, lease] : leases_) {
    if (lease.coming_grace && !failed) lease.graces = {*lease.coming_grace};
    lease.coming_grace.reset();
  }
}

void Model::Renewed(const Id& id, Millis deadline) {
  Lease* const lease = Find(id);
  if (lease == nullptr || lease->ended) return Require(false, "a renewal after the lease's end");
  const std::set<End> due = Due(*lease, conditions(), lease->start.second);
  Require(!due.contains(End::kExpired), "a renewal after expiry");
  Require(due.empty(), "a renewal of a lease that had to end");
  lease->deadline = std::min(kNever, now_ + lease->request.ttl);
  Require(deadline == lease->deadline, "a renewal gives other than one TTL");
  lease->excuses = Due(*lease, conditions(), lease->start.first);
  if (std::exchange(lease->in_grace, false)) {
    lease->graces.insert(kNever);
    lease->coming_grace = kNever;
    Count("renewal after a restart");
  }
  Count("renewal");
}

void Model::RefusedAsEnded(const Id& id) {
  const Lease* const lease = Find(id);
  Require(lease == nullptr || !lease->excuses.empty(), "a sound lease is said to have ended");
  Count("use of an ended lease");
}

void Model::Relabelled(const Id& id, const std::string& label) {
  Lease* const lease = Find(id);
  if (lease == nullptr || lease->ended) return Require(false, "an ended lease is relabelled");
  lease->label = label;
  Count("change of labels");
}

void Model::SetBusy(const Id& id, bool busy) {
  if (Lease* const lease = Find(id)) lease->last_use = busy ? kNever : now_;
}

void Model::Noticed(const Id& id, Millis preemption, Millis drain) {
  Lease* const lease = Find(id);
  if (lease == nullptr || lease->ended) return Require(false, "an ended lease is given notice");
  if (preemption != lease->preemption && preemption != kNever) {
    Require(lease->request.preemptible, "a lease that is not preemptible is preempted");
    Require(WaitsAbove(lease->request.priority), "a preemption for no higher priority");
    Require(preemption == now_ + conditions().grace, "a preemption's grace is wrong");
    Count("notice of preemption");
  }
  if (preemption == kNever && lease->preemption != kNever) Count("reprieve");
  const auto explains_drain = [&](const auto& cordon) {
    return cordon.second.drain_deadline == drain &&
           std::ranges::any_of(lease->holdings, [&](const Holding& held) {
             return Overlap(held.device, cordon.first) || OtherView(held.device, cordon.first);
           });
  };
  Require(drain == kNever || std::ranges::any_of(conditions().cordons, explains_drain),
          "a notice of a drain that is not the lease's");
  lease->preemption = preemption;
  lease->drain = drain;
  GatherExcuses();
}

void Model::AskedToEnd(const Id& id, End reason) {
  if (Lease* const lease = Find(id)) lease->fates.insert(reason);
  GatherExcuses();
}

void Model::Ended(const Id& id, End reason) {
  Lease* const lease = Find(id);
  if (lease == nullptr || lease->ended) return Require(false, "a lease ends twice");
  Require(lease->excuses.contains(reason), "a lease ends for a reason that is not true");
  lease->ended = true;
  Count(kEndNames[static_cast<size_t>(reason)]);
  ForgetIfOver(id);
}

void Model::Stopped(const Id& id) {
  Lease* const lease = Find(id);
  if (lease == nullptr) return Require(false, "the work of an unknown lease is stopped");
  Require(!lease->excuses.empty(), "the work of a sound lease is stopped");
  lease->stopped = true;
  ForgetIfOver(id);
}

void Model::Restarted(bool rebooted, const Conditions& conditions) {
  line_.clear();
  loans_.clear();
  former_.clear();
  recent_.clear();
  // The drivers went with the daemon, so an ended lease's work has stopped.
  std::erase_if(leases_, [](const auto& entry) { return entry.second.ended; });
  for (auto& [id, lease] : leases_) {
    if (!lease.fates.empty()) Count("end lost in a crash");
    lease.fates.clear();
    lease.excuses.clear();
    lease.outlived_boot |= rebooted;
    if (lease.outlived_boot) lease.fates.insert(End::kRebooted);
    lease.deadline = lease.preemption = lease.drain = kNever;
    lease.last_use = now_;
    lease.coming_grace.reset();
    lease.stopped = lease.listed = false;
  }
  Change(conditions);
}

void Model::Restored(const Id& id, const std::vector<Holding>& holdings, Millis deadline,
                     const std::string& label) {
  Lease* const lease = Find(id);
  if (lease == nullptr) return Require(false, "a restart brings a lease back from its end");
  Require(holdings == lease->holdings && label == lease->label, "a restart changes a lease");
  lease->listed = true;
  Count("restored lease");
  if (!lease->fates.empty()) return;
  if (lease->request.ttl == kNever) return Require(deadline == kNever, "a restart adds a TTL");

  const bool fresh = deadline == now_ + lease->request.ttl && lease->graces.contains(kNever);
  const bool kept = deadline != kNever && lease->graces.contains(deadline);
  Require(fresh || kept, "a restart gives other than one TTL, once");
  if (!fresh) Count("restart that gives no second TTL");
  lease->deadline = deadline;
  lease->graces.insert(deadline);
  lease->coming_grace = deadline;
  lease->in_grace = true;
}

void Model::Resumed() {
  for (const auto& [id, lease] : leases_) Require(lease.listed, "a restart loses a grant");
  GatherExcuses();
}

Model::Lease* Model::Find(const Id& id) {
  const auto found = leases_.find(id);
  return found == leases_.end() ? nullptr : &found->second;
}

std::set<End> Model::Due(const Lease& lease, const Conditions& conditions, Millis start) const {
  std::set<End> due = lease.fates;
  if (now_ >= lease.deadline) due.insert(End::kExpired);
  if (now_ >= lease.preemption) due.insert(End::kPreempted);
  if (now_ >= lease.drain) due.insert(End::kDrained);
  if (lease.request.ttl == kNever) return due;
  if (now_ >= start + conditions.lifetime) due.insert(End::kLifetimeReached);
  if (now_ >= lease.last_use + conditions.idle_timeout) due.insert(End::kIdle);
  return due;
}

void Model::GatherExcuses() {
  for (auto& [id, lease] : leases_)
    lease.excuses.merge(Due(lease, conditions(), lease.start.first));
}

void Model::ForgetIfOver(const Id& id) {
  const Lease& lease = leases_.at(id);
  if (!lease.ended || !lease.stopped) return;
  former_.push_back({id, {lease.request.owner, lease.request.request_id}});
  // Leases that end in one commit may be heard of in another order.
  if (former_.size() > kEndedToKeep / 2) former_.pop_front();
  leases_.erase(id);
}

bool Model::WaitsAbove(int priority) const {
  return !line_.empty() && line_.begin()->second.request.priority > priority;
}

}  // namespace devbroker::model
