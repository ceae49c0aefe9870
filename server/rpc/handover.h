// Takes back a lease that was granted just as its caller went away.

#ifndef DEVBROKER_SERVER_RPC_HANDOVER_H_
#define DEVBROKER_SERVER_RPC_HANDOVER_H_

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/mutex.h"
#include "server/clock/clock.h"
#include "server/leases/lessor.h"

namespace devbroker::server {

// A caller that cancels and one whose connection breaks look alike, but only the second comes back,
// with the same request id. So a new lease that nobody was told of is kept a few seconds for such a
// retry, and then released. It is released at once if it has no request id for a retry to find it
// by, or no TTL to end it should the daemon stop meanwhile. Held in a shared_ptr. Thread-safe.
class Handovers : public std::enable_shared_from_this<Handovers> {
 public:
  class Attempt;

  Handovers(Lessor& lessor, Clock& clock) : lessor_(lessor), clock_(clock) {}

  // Call this before Lessor::Acquire(), and share the result between the call and that callback.
  std::shared_ptr<Attempt> Begin(const LeaseRequest& request);

 private:
  using Key = std::pair<std::string, std::string>;  // An owner and a request id.
  struct Grant {
    std::string lease_id;
    Instant time;
    bool has_ttl = false;
  };
  // What the calls with one key have come to.
  struct Outcome {
    Instant since;  // An older lease is one that an earlier call has dealt with.
    size_t attempts = 0;
    std::optional<Grant> grant;
    bool told = false;
    Clock::Timer timer;
  };

  void End(const Key& key, const std::optional<Grant>& grant, bool told);
  void OnNoRetry(const Key& key);
  void Release(const Key& key, const Grant& grant);

  Lessor& lessor_;
  Clock& clock_;
  Mutex mutex_;  // Taken before the lessor's.
  std::map<Key, Outcome> outcomes_ ABSL_GUARDED_BY(mutex_);
};

// One call's try at getting a lease. It is judged when it is destroyed.
class Handovers::Attempt {
 public:
  Attempt(std::shared_ptr<Handovers> handovers, Key key)
      : handovers_(std::move(handovers)), key_(std::move(key)) {}
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() { handovers_->End(key_, grant_, told_); }

  void Granted(const Lease& lease) {
    grant_ = Grant{lease.record.id, lease.record.tenure.start, lease.record.ttl.has_value()};
  }
  // The lease is on its way to the caller, who may therefore be using it.
  void Told() { told_ = true; }

 private:
  const std::shared_ptr<Handovers> handovers_;
  const Key key_;
  std::optional<Grant> grant_;
  bool told_ = false;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_HANDOVER_H_
