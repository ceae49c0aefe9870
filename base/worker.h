#ifndef DEVBROKER_BASE_WORKER_H_
#define DEVBROKER_BASE_WORKER_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <thread>

#include "base/mutex.h"

namespace devbroker {

// A thread that runs tasks in the order they were posted. Thread-safe.
class Worker {
 public:
  // With `linger`, the thread stays awake for a moment after each task (see linger.h).
  explicit Worker(bool linger = false);
  // Runs the tasks that are left, then ends the thread.
  ~Worker();

  void Post(std::function<void()> task);

 private:
  // Waits for a task. Returns an empty one when it is time to end.
  std::function<void()> Next();

  const bool linger_;
  std::atomic<uint64_t> posted_ = 0;
  uint64_t taken_ = 0;  // For the thread alone.
  Mutex mutex_;
  Condition changed_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace devbroker

#endif  // DEVBROKER_BASE_WORKER_H_
