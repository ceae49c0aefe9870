#include "server/leases/audience.h"

#include <algorithm>
#include <utility>

namespace devbroker::server {

void Audience::AddWatcher(Ticket ticket, const std::string& lease_id, bool tied,
                          Callback<LeaseEvent> watcher) {
  by_lease_[lease_id][ticket] = {tied, std::move(watcher)};
  lease_ids_[ticket] = lease_id;
}

void Audience::AddWatcher(Ticket ticket, std::string device_id, Callback<Holders> watcher) {
  of_devices_[ticket] = {std::move(device_id), std::move(watcher)};
}

std::optional<std::string> Audience::Remove(Ticket ticket) {
  of_devices_.erase(ticket);
  const auto lease_id = lease_ids_.extract(ticket);
  if (lease_id.empty()) return std::nullopt;
  const auto watchers = by_lease_.find(lease_id.mapped());
  const bool was_tied = watchers->second.extract(ticket).mapped().tied;
  const bool still_tied =
      std::ranges::any_of(watchers->second, [](const auto& other) { return other.second.tied; });
  if (watchers->second.empty()) by_lease_.erase(watchers);
  if (!was_tied || still_tied) return std::nullopt;
  return lease_id.mapped();
}

void Audience::Tell(const LeaseEvent& event, Deferred& after) {
  const auto watchers = by_lease_.find(event.lease.record.id);
  if (watchers == by_lease_.end()) return;
  for (const auto& [ticket, watcher] : watchers->second) {
    Post(std::bind_front(watcher.hear, event), after);
  }
  if (event.kind != LeaseEvent::Kind::kEnded) return;
  for (const auto& [ticket, watcher] : watchers->second) lease_ids_.erase(ticket);
  by_lease_.erase(watchers);
}

void Audience::TellHolders(absl::FunctionRef<std::optional<Holders>(const std::string&)> survey,
                           Deferred& after) {
  for (const auto& [ticket, watcher] : of_devices_) {
    if (std::optional<Holders> holders = survey(watcher.device_id)) {
      Post(std::bind_front(watcher.hear, *std::move(holders)), after);
    }
  }
}

void Audience::Post(std::function<void()> call, Deferred& after) {
  outbox_.Post(std::move(call));
  after.Call(&Outbox::Send, &outbox_);
}

void Audience::Dismiss(const absl::Status& cause, Deferred& after) {
  for (const auto& [lease_id, watchers] : std::exchange(by_lease_, {})) {
    for (const auto& [ticket, watcher] : watchers)
      Post(std::bind_front(watcher.hear, cause), after);
  }
  for (const auto& [ticket, watcher] : std::exchange(of_devices_, {})) {
    Post(std::bind_front(watcher.hear, cause), after);
  }
  lease_ids_.clear();
}

}  // namespace devbroker::server
