#ifndef DEVBROKER_SERVER_DAEMON_RESCANNER_H_
#define DEVBROKER_SERVER_DAEMON_RESCANNER_H_

#include <functional>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "base/callback.h"
#include "base/mutex.h"

namespace devbroker::server {

// Runs one scan at a time, on a thread of its own. Each request is answered by a scan that begins
// after it, and those that arrive during one share the next. Thread-safe.
class Rescanner {
 public:
  explicit Rescanner(std::function<absl::Status()> scan);
  // Waits for a scan that is under way.
  ~Rescanner();

  void Request(Done done);

  // Answers every request, now and later, with SHUTTING_DOWN.
  void Dismiss();
  bool scanning() const;

 private:
  // Waits for a request. Returns false when it is time to end.
  bool BeginScan();
  void EndScan(const absl::Status& status);

  const std::function<absl::Status()> scan_;
  mutable Mutex mutex_;
  Condition changed_;
  std::vector<Done> served_ ABSL_GUARDED_BY(mutex_);  // By the scan under way.
  std::vector<Done> waiting_ ABSL_GUARDED_BY(mutex_);
  bool scanning_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status dismissed_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_RESCANNER_H_
