#include "server/leases/lease_table.h"

namespace devbroker::server {

LeaseEntry& LeaseTable::Add(LeaseRecord record) {
  LeaseEntry& entry = by_id_[record.id];
  if (!record.request_id.empty()) {
    // A crash can bring back a dropped lease, whose request id a later one has taken.
    LeaseEntry*& holder = by_request_[{record.owner, record.request_id}];
    if (holder == nullptr || holder->record.fencing_token < record.fencing_token) holder = &entry;
  }
  live_[record.fencing_token] = &entry;
  live_by_owner_[record.owner][record.fencing_token] = &entry;
  if (record.preemptible) preemptible_.insert(&entry);
  entry.record = std::move(record);
  return entry;
}

void LeaseTable::Remove(LeaseEntry& entry) {
  const LeaseRecord& record = entry.record;
  if (FindRequest(record.owner, record.request_id) == &entry) {
    by_request_.erase({record.owner, record.request_id});
  }
  Unlist(entry);
  by_id_.erase(by_id_.find(record.id));
}

std::optional<uint64_t> LeaseTable::Retire(LeaseEntry& entry) {
  entry.phase = LeaseEntry::Phase::kEnded;
  entry.program = nullptr;
  Unlist(entry);
  ended_.push_back(&entry);
  if (ended_.size() <= ended_to_keep_) return std::nullopt;
  const uint64_t token = ended_.front()->record.fencing_token;
  Remove(*ended_.front());
  ended_.pop_front();
  return token;
}

void LeaseTable::Unlist(LeaseEntry& entry) {
  if (live_.erase(entry.record.fencing_token) == 0) return;
  preemptible_.erase(&entry);
  const auto own = live_by_owner_.find(entry.record.owner);
  own->second.erase(entry.record.fencing_token);
  if (own->second.empty()) live_by_owner_.erase(own);
}

const std::map<uint64_t, LeaseEntry*>& LeaseTable::LiveOf(const std::string& owner) const {
  static const auto* const kNone = new std::map<uint64_t, LeaseEntry*>;
  const auto own = live_by_owner_.find(owner);
  return own == live_by_owner_.end() ? *kNone : own->second;
}

LeaseEntry* LeaseTable::Find(const std::string& id) {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : &found->second;
}

LeaseEntry* LeaseTable::FindRequest(const std::string& owner, const std::string& request_id) {
  const auto found = by_request_.find({owner, request_id});
  return found == by_request_.end() ? nullptr : found->second;
}

}  // namespace devbroker::server
