#ifndef DEVBROKER_SERVER_LEASES_ACTIVITY_H_
#define DEVBROKER_SERVER_LEASES_ACTIVITY_H_

#include <cstddef>
#include <memory>

#include "base/mutex.h"
#include "server/clock/clock.h"

namespace devbroker::server {

// Whether a lease is being used, and when it last was. Thread-safe.
class Activity : public std::enable_shared_from_this<Activity> {
 public:
  // The lease is busy for as long as one of these, or a copy of it, lives.
  using Use = std::shared_ptr<void>;

  explicit Activity(const Clock& clock) : clock_(clock), last_use_(clock.Now()) {}

  Use Begin() {
    const MutexLock lock(mutex_);
    ++uses_;
    return {nullptr, [self = shared_from_this()](void*) { self->End(); }};
  }

  // Now, if it is busy.
  Instant LastUse() const {
    const MutexLock lock(mutex_);
    return uses_ > 0 ? clock_.Now() : last_use_;
  }

 private:
  void End() {
    const MutexLock lock(mutex_);
    --uses_;
    last_use_ = clock_.Now();
  }

  const Clock& clock_;
  mutable Mutex mutex_;
  size_t uses_ ABSL_GUARDED_BY(mutex_) = 0;
  Instant last_use_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_ACTIVITY_H_
