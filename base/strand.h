#ifndef DEVBROKER_BASE_STRAND_H_
#define DEVBROKER_BASE_STRAND_H_

#include <deque>
#include <functional>
#include <utility>

#include "base/mutex.h"

namespace devbroker {

// Runs tasks one at a time, in order, with no thread of its own: the caller that finds the strand
// idle runs its task, and those that arrive meanwhile. State that only one strand's tasks touch
// needs no lock, and a task never runs inside another. Tasks must be quick. Thread-safe.
class Strand {
 public:
  // Hold no lock while calling this.
  void Run(std::function<void()> task) {
    {
      const MutexLock lock(mutex_);
      if (std::exchange(running_, true)) return tasks_.push_back(std::move(task));
    }
    while (task) {
      task();
      task = nullptr;  // What it captured is destroyed on the strand, but outside the lock.
      const MutexLock lock(mutex_);
      running_ = !tasks_.empty();
      if (running_) {
        task = std::move(tasks_.front());
        tasks_.pop_front();
      }
    }
  }

  // A callback that any thread may call once, and that runs `function` on the strand.
  template <typename Function>
  auto Wrap(Function function) {
    return [this, function = std::move(function)](auto... arguments) {
      Run([function, ... arguments = std::move(arguments)]() mutable {
        function(std::move(arguments)...);
      });
    };
  }

 private:
  Mutex mutex_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  bool running_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace devbroker

#endif  // DEVBROKER_BASE_STRAND_H_
