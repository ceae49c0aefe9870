#ifndef DEVBROKER_SERVER_CLOCK_SYSTEM_CLOCK_H_
#define DEVBROKER_SERVER_CLOCK_SYSTEM_CLOCK_H_

#include <map>
#include <thread>

#include "absl/time/clock.h"
#include "base/mutex.h"
#include "server/clock/clock.h"

namespace devbroker::server {

// The machine's clocks, with one thread for all timers.
class SystemClock final : public Clock {
 public:
  SystemClock();
  ~SystemClock() override { Stop(); }

  // Waits for a running task, and runs no more.
  void Stop();

  Instant Now() const override { return std::chrono::steady_clock::now(); }
  absl::Time WallNow() const override { return absl::Now(); }
  Timer RunAt(Instant due, std::function<void()> task) override;
  void Cancel(Timer timer) override;

 private:
  // Waits for a task to be due. Returns an empty one after Stop().
  std::function<void()> Next();

  Mutex mutex_;
  Condition changed_;
  std::map<Timer, std::function<void()>> timers_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_number_ ABSL_GUARDED_BY(mutex_) = 0;
  Instant wake_at_ ABSL_GUARDED_BY(mutex_) = Instant::max();
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_CLOCK_SYSTEM_CLOCK_H_
