#ifndef DEVBROKER_BASE_OUTBOX_H_
#define DEVBROKER_BASE_OUTBOX_H_

#include <deque>
#include <functional>
#include <utility>

#include "base/mutex.h"

namespace devbroker {

// Calls that are posted under a lock, and made in that order once it is released, even if several
// threads post. Thread-safe.
class Outbox {
 public:
  void Post(std::function<void()> call) {
    const MutexLock lock(mutex_);
    calls_.push_back(std::move(call));
  }

  // Makes the calls, or leaves them to a thread that is already doing so. Hold no lock.
  void Send() {
    for (bool first = true; const std::function<void()> call = Next(first); first = false) call();
  }

 private:
  std::function<void()> Next(bool first) {
    const MutexLock lock(mutex_);
    if (first && sending_) return nullptr;
    sending_ = !calls_.empty();
    if (!sending_) return nullptr;
    std::function<void()> call = std::move(calls_.front());
    calls_.pop_front();
    return call;
  }

  Mutex mutex_;
  std::deque<std::function<void()>> calls_ ABSL_GUARDED_BY(mutex_);
  bool sending_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace devbroker

#endif  // DEVBROKER_BASE_OUTBOX_H_
