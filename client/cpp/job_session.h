#ifndef DEVBROKER_CLIENT_CPP_JOB_SESSION_H_
#define DEVBROKER_CLIENT_CPP_JOB_SESSION_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "client/cpp/retry.h"
#include "devbroker/v1/job.pb.h"

namespace devbroker::internal {

class JobSession;
struct Stubs;

// Runs jobs that fit in a message over calls that it keeps open for later jobs: starting a call
// costs more than a GPU's whole job. Those that fit in a packet use RunLocalJobs where they can,
// and the rest RunJobs. Each job has a call to itself. Thread-safe.
class JobSessions {
 public:
  explicit JobSessions(Stubs& stubs);
  ~JobSessions();

  // The job's own failure is in the response. Past `timeout`, cancels the job and fails with
  // DEADLINE_EXCEEDED.
  absl::StatusOr<v1::RunJobsResponse> Run(const v1::RunJobsRequest& request,
                                          uint64_t most_result_bytes, absl::Duration timeout);

 private:
  // Each gives null if there is none.
  std::unique_ptr<JobSession> TakeIdle(bool local);
  std::unique_ptr<JobSession> OpenLocal(absl::Duration timeout);
  void KeepIdle(std::unique_ptr<JobSession> session, bool local);

  Stubs& stubs_;
  Mutex mutex_;
  std::vector<std::unique_ptr<JobSession>> idle_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<JobSession>> idle_local_ ABSL_GUARDED_BY(mutex_);
  // Runs from the last failure to open a local call.
  Countdown without_local_ ABSL_GUARDED_BY(mutex_){absl::ZeroDuration()};
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_JOB_SESSION_H_
