#ifndef DEVBROKER_CLIENT_CPP_RENEWER_H_
#define DEVBROKER_CLIENT_CPP_RENEWER_H_

#include <chrono>
#include <functional>
#include <memory>
#include <thread>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace devbroker::internal {

// Keeps one lease alive from a thread of its own, until it is destroyed or the lease is lost.
class Renewer {
 public:
  using Clock = std::chrono::steady_clock;

  struct Options {
    // Renews the lease once, and gives up after `patience`.
    std::function<absl::Status(absl::Duration patience)> renew;
    // May be empty, and may destroy the Renewer.
    std::function<void(const absl::Status&)> on_lost;
    // May be infinite.
    absl::Duration ttl;
    // A time no later than the start of the lease's TTL.
    Clock::time_point granted;
    // For a lease that may be older than `granted`, as one from a repeated request is.
    bool renew_at_once = false;
  };

  explicit Renewer(Options options);
  Renewer(const Renewer&) = delete;
  Renewer& operator=(const Renewer&) = delete;
  // Waits for a renewal or an `on_lost` that is under way.
  ~Renewer();

  // Brings the next renewal forward.
  void RenewNow();
  // Takes `why`, which says that the lease is gone, as if it had answered a renewal.
  void Lose(const absl::Status& why);

  // As Lease::status() describes it.
  absl::Status status() const;

 private:
  struct State;

  // The thread shares it, since `on_lost` can destroy this object.
  std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_RENEWER_H_
