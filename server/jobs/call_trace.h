#ifndef DEVBROKER_SERVER_JOBS_CALL_TRACE_H_
#define DEVBROKER_SERVER_JOBS_CALL_TRACE_H_

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/mutex.h"
#include "server/clock/clock.h"
#include "server/drivers/driver_call.h"

namespace devbroker::server {

// A driver call, and what it was made for. devbroker.v1.DriverCall explains the fields.
struct TracedCall {
  uint64_t number = 0;
  absl::Time time;
  std::string name;
  uint32_t partition = 0;
  std::string context_id;
  std::string sub_device_id;
  std::string job_id;
  std::string buffer_id;
  uint64_t bytes = 0;
  bool between_contexts = false;
  std::string detail;
  uint32_t repeats = 1;
};

// The latest driver calls of one lease. Thread-safe.
class CallTrace {
 public:
  // With `log`, each call is also logged, as one for `subject`.
  CallTrace(const Clock& clock, std::string subject, bool log)
      : clock_(clock), subject_(std::move(subject)), log_(log) {}

  // Gives the call its number and its time.
  void Record(TracedCall call);

  std::vector<TracedCall> List(uint64_t after_number, size_t limit) const;

 private:
  const Clock& clock_;
  const std::string subject_;
  const bool log_;
  mutable Mutex mutex_;
  std::deque<TracedCall> calls_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_number_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_CALL_TRACE_H_
