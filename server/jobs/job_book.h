#ifndef DEVBROKER_SERVER_JOBS_JOB_BOOK_H_
#define DEVBROKER_SERVER_JOBS_JOB_BOOK_H_

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/jobs/task.h"

namespace devbroker::server {

// Some of one owner's work. Each field that is set narrows it.
struct Scope {
  std::string owner;
  std::optional<std::string> lease_id;
  std::optional<QueueName> queue;
  std::optional<std::string> device;

  bool Covers(const JobReport& job) const;
};

// Remembers what Synchronize and WaitJob need: the tasks that have not ended, the submitted jobs,
// and the failures that nobody has been told of. For the jobs' strand alone.
class JobBook {
 public:
  // Follows a task until it ends.
  void Track(const std::shared_ptr<Task>& task);
  std::vector<std::shared_ptr<Task>> Outstanding(const Scope& scope) const;

  // Keeps a submitted job beyond its end, until many later ones have pushed it out.
  void Keep(const std::shared_ptr<Task>& task, const std::string& request_id);
  absl::StatusOr<std::shared_ptr<Task>> Find(const std::string& lease_id,
                                             const std::string& id) const;
  // Null if there is none.
  std::shared_ptr<Task> FindRequest(const std::string& lease_id,
                                    const std::string& request_id) const;

  // The first submitted job in `scope` that failed and is not marked as reported.
  std::optional<JobReport> FirstUnreportedFailure(const Scope& scope) const;
  void MarkReported(const JobReport& job);

  // Keeps the lease's unreported failures, but for those that its own release has caused.
  void ForgetLease(const std::string& lease_id);

 private:
  struct Submitted {
    std::map<std::string, std::shared_ptr<Task>> by_id;
    std::map<std::string, std::shared_ptr<Task>> by_request;
    std::deque<std::pair<std::string, std::string>> ended;  // Job and request ids, oldest first.
  };

  void OnSubmittedEnd(const JobReport& job, const std::string& request_id);
  void KeepFailure(const JobReport& job);

  std::map<std::string, std::list<std::shared_ptr<Task>>> outstanding_;  // By owner.
  std::map<std::string, std::list<JobReport>> unreported_;               // By owner.
  std::map<std::string, Submitted> submitted_;                           // By lease.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_JOB_BOOK_H_
