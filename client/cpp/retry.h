// When to make a failed call again.

#ifndef DEVBROKER_CLIENT_CPP_RETRY_H_
#define DEVBROKER_CLIENT_CPP_RETRY_H_

#include <chrono>
#include <optional>
#include <stop_token>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace devbroker::internal {

// What is left of a duration, by the monotonic clock.
class Countdown {
 public:
  explicit Countdown(absl::Duration duration) : duration_(duration) {}

  // Never negative.
  absl::Duration left() const;
  bool over() const { return left() == absl::ZeroDuration(); }

 private:
  absl::Duration duration_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Sleeps for a finite time, or until `stop` is requested, and then returns false.
bool Pause(absl::Duration duration, const std::stop_token& stop);

// Paces the attempts at one call. UNAVAILABLE passes by itself. So do LEASE_UNSETTLED and a limit
// that is `transient`, which are worth a few seconds for any call, since the daemon has done
// nothing.
class Retry {
 public:
  struct Limits {
    // For UNAVAILABLE, from the first one. 0 for a call that is not safe to repeat.
    absl::Duration patience;
    // For all the attempts together.
    absl::Duration timeout = absl::InfiniteDuration();
    std::stop_token stop;
  };

  explicit Retry(Limits limits);

  // Whether to try again after `result`. If so, it has paused first, for longer each time.
  bool After(const absl::Status& result);

  // Forgets the failures so far, for a stream that works again.
  void Reset();

  // What is left of the timeout.
  absl::Duration left() const { return timeout_.left(); }

 private:
  Limits limits_;
  Countdown timeout_;
  std::optional<Countdown> away_;
  std::optional<Countdown> unsettled_;
  absl::Duration pause_;
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_RETRY_H_
