#include "server/clock/system_clock.h"

namespace devbroker::server {

SystemClock::SystemClock()
    : thread_([this] {
        while (const std::function<void()> task = Next()) task();
      }) {}

void SystemClock::Stop() {
  {
    const MutexLock lock(mutex_);
    stopped_ = true;
  }
  changed_.NotifyOne();
  if (thread_.joinable()) thread_.join();
}

Clock::Timer SystemClock::RunAt(Instant due, std::function<void()> task) {
  const MutexLock lock(mutex_);
  const Timer timer{due, ++last_number_};
  timers_.emplace(timer, std::move(task));
  if (due < wake_at_) changed_.NotifyOne();
  return timer;
}

void SystemClock::Cancel(Timer timer) {
  const MutexLock lock(mutex_);
  timers_.erase(timer);
}

std::function<void()> SystemClock::Next() {
  const MutexLock lock(mutex_);
  while (!stopped_) {
    wake_at_ = timers_.empty() ? Instant::max() : timers_.begin()->first.first;
    if (wake_at_ <= Now()) return std::move(timers_.extract(timers_.begin()).mapped());
    changed_.WaitUntil(mutex_, wake_at_);
  }
  return nullptr;
}

}  // namespace devbroker::server
