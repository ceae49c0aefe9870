#ifndef DEVBROKER_SERVER_CLOCK_CLOCK_H_
#define DEVBROKER_SERVER_CLOCK_CLOCK_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <utility>

#include "absl/time/time.h"

namespace devbroker::server {

// A time on the monotonic clock. Deadlines use this, so a jump of the wall clock changes none.
using Instant = std::chrono::steady_clock::time_point;

inline Instant After(Instant start, absl::Duration duration) {
  return start + absl::ToChronoNanoseconds(duration);
}

// The source of time and timers, injected so that tests need not wait. Thread-safe.
class Clock {
 public:
  // When a timer is due, and a number that tells it from others.
  using Timer = std::pair<Instant, uint64_t>;

  virtual ~Clock() = default;

  virtual Instant Now() const = 0;
  // For showing to people.
  virtual absl::Time WallNow() const = 0;

  // Runs `task` at `due` or soon after, and never inside this call.
  virtual Timer RunAt(Instant due, std::function<void()> task) = 0;
  // Does not wait: a task that has begun runs on, so it must check that it is still wanted.
  virtual void Cancel(Timer timer) = 0;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_CLOCK_CLOCK_H_
