#ifndef DEVBROKER_TESTS_UNIT_SERVER_MANUAL_CLOCK_H_
#define DEVBROKER_TESTS_UNIT_SERVER_MANUAL_CLOCK_H_

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "base/mutex.h"
#include "server/clock/clock.h"

namespace devbroker::server {

// A clock that tests move by hand.
class ManualClock final : public Clock {
 public:
  Instant Now() const override {
    const MutexLock lock(mutex_);
    return now_;
  }
  absl::Time WallNow() const override {
    const MutexLock lock(mutex_);
    return wall_at_zero_ + absl::FromChrono(now_ - Instant());
  }

  Timer RunAt(Instant due, std::function<void()> task) override {
    const MutexLock lock(mutex_);
    return timers_.emplace(Timer{due, ++last_number_}, std::move(task)).first->first;
  }
  void Cancel(Timer timer) override {
    const MutexLock lock(mutex_);
    timers_.erase(timer);
  }

  // Moves the time, as if the timers' thread were held up.
  void Skip(absl::Duration duration) {
    const MutexLock lock(mutex_);
    now_ = After(now_, duration);
  }

  // Moves the time, and runs the timers that are due.
  void Advance(absl::Duration duration) {
    Skip(duration);
    while (const std::function<void()> task = TakeDue()) task();
  }

  // Moves the wall clock alone.
  void JumpWall(absl::Duration duration) {
    const MutexLock lock(mutex_);
    wall_at_zero_ += duration;
  }

  // Drops the timers, as the end of a process does.
  void ForgetTimers() {
    const MutexLock lock(mutex_);
    timers_.clear();
  }

 private:
  std::function<void()> TakeDue() {
    const MutexLock lock(mutex_);
    if (timers_.empty() || timers_.begin()->first.first > now_) return nullptr;
    return std::move(timers_.extract(timers_.begin()).mapped());
  }

  mutable Mutex mutex_;
  Instant now_;
  absl::Time wall_at_zero_ = absl::UnixEpoch();
  uint64_t last_number_ = 0;
  std::map<Timer, std::function<void()>> timers_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_TESTS_UNIT_SERVER_MANUAL_CLOCK_H_
