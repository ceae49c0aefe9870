#ifndef DEVBROKER_SERVER_JOBS_DISPATCHER_H_
#define DEVBROKER_SERVER_JOBS_DISPATCHER_H_

#include <functional>
#include <memory>
#include <string>

#include "base/callback.h"
#include "base/strand.h"
#include "server/jobs/borrower.h"
#include "server/jobs/job_book.h"
#include "server/jobs/requests.h"
#include "server/jobs/workspaces.h"

namespace devbroker::server {

// Like Callback, but returns whether the caller was still there to be told.
template <typename T>
using Delivery = std::function<bool(absl::StatusOr<T>)>;

// Runs jobs on leases and on borrowed units. All the state of queues and tasks belongs to one
// strand, on which callbacks and listeners run too. No call waits. Thread-safe.
class Dispatcher {
 public:
  // With `log_calls`, every driver call is logged.
  Dispatcher(Lessor& lessor, Clock& clock, HostMemory& host_memory, bool log_calls);

  Workspaces& workspaces() { return workspaces_; }

  // These queue a task for a caller that waits for it.
  std::shared_ptr<Task> Run(AdmittedJob admitted, Listener listener);
  absl::StatusOr<std::shared_ptr<Task>> Download(const Caller& caller, const std::string& lease_id,
                                                 const std::string& buffer_id, Listener listener,
                                                 const std::string& client = "");

  // Queues a job that names a lease, and that the caller will ask about later. A repeated request
  // id gives the earlier job, even if the repeat has failed its admission.
  void Submit(const Caller& caller, const std::string& lease_id,
              absl::StatusOr<AdmittedJob> admitted, std::string request_id,
              Callback<JobReport> submitted);

  // Stops a wait whose caller has gone, and drops its delivery. For any thread, at most once. It
  // is null if there is no wait.
  using Withdrawal = std::function<void()>;

  enum class Inquiry : uint8_t { kGet, kWait, kCancel };
  // Reports on a submitted job: now, when it has ended, or after cancelling it.
  Withdrawal Inquire(const Caller& caller, const std::string& lease_id, std::string job_id,
                     Inquiry inquiry, Delivery<JobReport> deliver);

  // Waits for the caller's earlier tasks, then fails if a submitted one has failed unreported.
  Withdrawal Synchronize(const Caller& caller, const SynchronizeTarget& target,
                         Delivery<Synchronized> deliver);

  // Lessor::StopWork.
  void StopWork(const std::string& lease_id, const absl::Status& cause,
                std::function<void()> stopped);

 private:
  struct NewTask {
    std::shared_ptr<Task> task;
    std::shared_ptr<Queue> queue;  // Null for a task that borrows.
    BufferUse use;
  };

  NewTask MakeTask(AdmittedJob admitted, Listener listener);
  void Launch(const NewTask& made);
  // Runs `begin` on the strand. It returns what withdraws its wait there, or null.
  Withdrawal BeginWait(std::function<Withdrawal()> begin);
  absl::StatusOr<Scope> ScopeOf(const Caller& caller, const SynchronizeTarget& target,
                                std::string& device);
  Surroundings surroundings() { return {strand_, clock_, host_memory_}; }

  Lessor& lessor_;
  Clock& clock_;
  HostMemory& host_memory_;
  Strand strand_;
  Workspaces workspaces_;
  JobBook book_;
  BorrowedContexts borrowed_contexts_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_DISPATCHER_H_
