#include "server/rpc/job_session.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "proto/status.h"
#include "server/rpc/job_from_api.h"
#include "server/rpc/to_api.h"

namespace devbroker::server {

grpc::Status Dismissal() {
  return ToGrpcStatus(
      Error(reason::kShuttingDown, "the daemon is stopping; try again when it is back"));
}

// Goes round: read a job, run it, write the answer. Only one of these is under way at a time, and
// the call never ends while a job runs.
class JobSessions::Session final : public SessionReactor,
                                   public std::enable_shared_from_this<Session> {
 public:
  Session(JobSessions& sessions, absl::StatusOr<Visitor> caller)
      : sessions_(sessions), dispatcher_(sessions.dispatcher_), caller_(std::move(caller)) {}

  void Begin() { caller_.ok() ? ReadJob() : Finish(ToGrpcStatus(caller_.status())); }

  void Dismiss() {
    {
      const MutexLock lock(mutex_);
      dismissed_ = true;
      if (!std::exchange(reading_, false)) return;
    }
    Finish(Dismissal());
  }

 private:
  void ReadJob() {
    {
      // The lock keeps Dismiss() from finishing the call before the read has started.
      const MutexLock lock(mutex_);
      reading_ = !dismissed_;
      if (reading_) return StartRead(&request_);
    }
    Finish(Dismissal());
  }

  void OnReadDone(bool ok) override {
    {
      const MutexLock lock(mutex_);
      if (!std::exchange(reading_, false)) return;  // Dismiss() has finished the call.
    }
    ok ? RunJob() : Finish(grpc::Status::OK);
  }

  absl::StatusOr<AdmittedJob> Admit() {
    ASSIGN_OR_RETURN(pass_, sessions_.gate_.AdmitJob(*caller_));
    return AdmitJob(dispatcher_.workspaces(), *caller_, request_);
  }

  void RunJob() {
    absl::StatusOr<AdmittedJob> admitted = Admit();
    request_ = {};  // Clear() would keep the room that unknown fields took.
    if (!admitted.ok()) return Answer({.state = JobState::kFailed, .error = admitted.status()}, {});
    const uint64_t turn = ++turns_;
    Follow(turn, dispatcher_.Run(*std::move(admitted),
                                 std::bind_front(&Session::Answer, shared_from_this())));
  }

  // A quick job can be answered, and the next one read, before this is called.
  void Follow(uint64_t turn, const std::shared_ptr<Task>& task) {
    {
      const MutexLock lock(mutex_);
      if (!cancelled_) {
        if (turn > task_turn_) std::tie(task_turn_, task_) = std::tie(turn, task);
        return;
      }
    }
    task->Cancel();
  }

  void Answer(const JobReport& job, Window window) {
    FillResult(job, std::move(window), response_);
    StartWrite(&response_);
  }

  void OnWriteDone(bool ok) override {
    response_ = {};  // An idle session holds no result.
    pass_ = nullptr;
    ok ? ReadJob() : Finish(grpc::Status::CANCELLED);
  }

  void OnCancel() override {
    std::shared_ptr<Task> task;
    {
      const MutexLock lock(mutex_);
      cancelled_ = true;
      task = task_;
    }
    if (task != nullptr) task->Cancel();
  }

  void OnDone() override { sessions_.Forget(shared_from_this()); }

  JobSessions& sessions_;
  Dispatcher& dispatcher_;
  const absl::StatusOr<Visitor> caller_;
  v1::RunJobsRequest request_;
  v1::RunJobsResponse response_;
  Throttle::Pass pass_;  // From a job's arrival until its answer has gone.
  uint64_t turns_ = 0;

  Mutex mutex_;
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;
  bool dismissed_ ABSL_GUARDED_BY(mutex_) = false;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t task_turn_ ABSL_GUARDED_BY(mutex_) = 0;
  std::shared_ptr<Task> task_ ABSL_GUARDED_BY(mutex_);
};

SessionReactor* JobSessions::Start(absl::StatusOr<Visitor> caller) {
  const auto session = std::make_shared<Session>(*this, std::move(caller));
  {
    const MutexLock lock(mutex_);
    open_.insert(session);
    if (dismissed_) session->Dismiss();
  }
  session->Begin();
  return session.get();
}

void JobSessions::Dismiss() {
  std::set<std::shared_ptr<Session>> open;
  {
    const MutexLock lock(mutex_);
    dismissed_ = true;
    open = open_;
  }
  for (const std::shared_ptr<Session>& session : open) session->Dismiss();
}

void JobSessions::Forget(const std::shared_ptr<Session>& session) {
  const MutexLock lock(mutex_);
  open_.erase(session);
}

}  // namespace devbroker::server
