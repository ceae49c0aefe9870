#ifndef DEVBROKER_TESTS_CONFORMANCE_METERED_DRIVER_H_
#define DEVBROKER_TESTS_CONFORMANCE_METERED_DRIVER_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "backends/hal/driver.h"
#include "base/mutex.h"

namespace devbroker::conformance {

// What a device has really allocated, and a place for its queues to meet. Thread-safe.
class Meter {
 public:
  struct Reading {
    uint64_t bytes = 0;
    uint64_t peak_bytes = 0;
    uint64_t allocations = 0;
    // Of the memory that was freed during an audit: all of it, and the bytes that were not zero.
    uint64_t audited_bytes = 0;
    uint64_t dirty_bytes = 0;
  };

  Reading Read() const;
  // False if the allocated bytes have not fallen that far in a generous time.
  bool AwaitAtMost(uint64_t bytes);
  // Makes the next `queues` calls of AddScalar() or CountMarks() wait for one another.
  void ArrangeMeeting(int queues);

  // From now on, each buffer is read as it is freed.
  void StartAudit() { auditing_ = true; }
  // From now on, Clear() does nothing.
  void BreakClearing() { clearing_broken_ = true; }

  bool auditing() const { return auditing_; }
  bool clearing_broken() const { return clearing_broken_; }
  void Audited(uint64_t bytes, uint64_t dirty_bytes);
  void Allocated(uint64_t bytes);
  void Freed(uint64_t bytes);
  // Fails if the others have not come in a generous time.
  absl::Status Meet();

 private:
  std::atomic<bool> auditing_ = false;
  std::atomic<bool> clearing_broken_ = false;
  mutable Mutex mutex_;
  Condition changed_;
  Reading reading_ ABSL_GUARDED_BY(mutex_);
  int awaited_ ABSL_GUARDED_BY(mutex_) = 0;
};

// A driver whose every device is `device`, under `meter`. It never uses host memory in place, so
// jobs need the same memory on every back end.
std::unique_ptr<hal::Driver> MakeMeteredDriver(hal::Device& device, Meter& meter);

}  // namespace devbroker::conformance

#endif  // DEVBROKER_TESTS_CONFORMANCE_METERED_DRIVER_H_
