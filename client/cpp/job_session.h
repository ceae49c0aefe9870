#ifndef DEVBROKER_CLIENT_CPP_JOB_SESSION_H_
#define DEVBROKER_CLIENT_CPP_JOB_SESSION_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "devbroker/v1/job.grpc.pb.h"

namespace devbroker::internal {

class Channel;

// Runs jobs that fit in a message over RunJobs calls, which it keeps open for later jobs: starting
// a call costs more than a GPU's whole job. Each job has a call to itself. Thread-safe.
class JobSessions {
 public:
  JobSessions(const Channel& channel, v1::JobService::Stub& stub);
  ~JobSessions();

  // The job's own failure is in the response. Past `timeout`, cancels the job and fails with
  // DEADLINE_EXCEEDED.
  absl::StatusOr<v1::RunJobsResponse> Run(const v1::RunJobsRequest& request,
                                          absl::Duration timeout);

 private:
  class Session;

  std::unique_ptr<Session> TakeIdle();
  void KeepIdle(std::unique_ptr<Session> session);

  const Channel& channel_;
  v1::JobService::Stub& stub_;
  Mutex mutex_;
  std::vector<std::unique_ptr<Session>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_JOB_SESSION_H_
