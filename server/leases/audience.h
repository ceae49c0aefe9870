#ifndef DEVBROKER_SERVER_LEASES_AUDIENCE_H_
#define DEVBROKER_SERVER_LEASES_AUDIENCE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/callback.h"
#include "base/deferred.h"
#include "base/outbox.h"
#include "server/leases/lease.h"

namespace devbroker::server {

// Those who watch leases and devices. Each hears of things in the order that they happened, once
// the caller's lock is released, and last of all perhaps an error. For use under one lock.
class Audience {
 public:
  using Ticket = uint64_t;

  void AddWatcher(Ticket ticket, const std::string& lease_id, bool tied,
                  Callback<LeaseEvent> watcher);
  void AddWatcher(Ticket ticket, std::string device_id, Callback<Holders> watcher);
  // Returns the lease's id if this was the last watcher that it was tied to.
  std::optional<std::string> Remove(Ticket ticket);

  bool IsWatched(const std::string& lease_id) const { return by_lease_.contains(lease_id); }

  // After an event of the kind kEnded, the lease's watchers are forgotten.
  void Tell(const LeaseEvent& event, Deferred& after);
  // Tells a device's watchers of its holders, if `survey` gives any answer for its id.
  void TellHolders(absl::FunctionRef<std::optional<Holders>(const std::string&)> survey,
                   Deferred& after);
  // Makes any other call in its turn.
  void Post(std::function<void()> call, Deferred& after);

  // Gives everyone `cause`, and forgets them.
  void Dismiss(const absl::Status& cause, Deferred& after);

 private:
  struct LeaseWatcher {
    bool tied = false;
    Callback<LeaseEvent> hear;
  };
  struct DeviceWatcher {
    std::string device_id;
    Callback<Holders> hear;
  };

  std::map<std::string, std::map<Ticket, LeaseWatcher>> by_lease_;  // None is empty.
  std::map<Ticket, std::string> lease_ids_;
  std::map<Ticket, DeviceWatcher> of_devices_;
  Outbox outbox_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_AUDIENCE_H_
