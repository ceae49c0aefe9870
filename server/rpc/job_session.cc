#include "server/rpc/job_session.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include "base/mutex.h"
#include "proto/status.h"
#include "server/rpc/job_from_api.h"
#include "server/rpc/to_api.h"

namespace devbroker::server {
namespace {

// A larger request would keep other sessions' jobs waiting for the shared thread.
constexpr size_t kMaxWarmRequestBytes = size_t{64} << 10;

bool RunsWhereLingeringPays(const AdmittedJob& admitted) {
  const auto* queue = std::get_if<Queue>(&admitted.target);
  return queue != nullptr && WorthLingering(queue->partition().device().info);
}

// Goes round: read a job, run it, write the answer. Only one of these is under way at a time, and
// the call ends only between them.
class JobSession final : public SessionReactor, public std::enable_shared_from_this<JobSession> {
 public:
  JobSession(Dispatcher& dispatcher, Worker& warm_thread, absl::StatusOr<Caller> caller)
      : dispatcher_(dispatcher), warm_thread_(warm_thread), caller_(std::move(caller)) {}

  void Begin() {
    self_ = shared_from_this();
    caller_.ok() ? StartRead(&request_) : Finish(ToGrpcStatus(caller_.status()));
  }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return Finish(grpc::Status::OK);
    if (!lingering_pays_ || request_.ByteSizeLong() > kMaxWarmRequestBytes) return RunJob();
    warm_thread_.Post([self = shared_from_this()] { self->RunJob(); });
  }

  void RunJob() {
    absl::StatusOr<AdmittedJob> admitted =
        request_.has_add_scalar()
            ? AdmitJob(dispatcher_.workspaces(), *caller_, request_.add_scalar())
            : AdmitJob(dispatcher_.workspaces(), *caller_, request_.nonzero(),
                       NonzeroOutput::kOneWindow);
    request_.Clear();
    if (!admitted.ok()) return Answer({.state = JobState::kFailed, .error = admitted.status()}, {});
    lingering_pays_ = RunsWhereLingeringPays(*admitted);
    const uint64_t turn = ++turns_;
    Follow(turn, dispatcher_.Run(*std::move(admitted),
                                 std::bind_front(&JobSession::Answer, shared_from_this())));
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
    ok ? StartRead(&request_) : Finish(grpc::Status::CANCELLED);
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

  void OnDone() override { const std::shared_ptr<JobSession> last = std::move(self_); }

  Dispatcher& dispatcher_;
  Worker& warm_thread_;
  const absl::StatusOr<Caller> caller_;
  std::shared_ptr<JobSession> self_;  // gRPC's reference.
  v1::RunJobsRequest request_;
  v1::RunJobsResponse response_;
  bool lingering_pays_ = false;  // For the last job, and so probably for the next.
  uint64_t turns_ = 0;

  Mutex mutex_;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t task_turn_ ABSL_GUARDED_BY(mutex_) = 0;
  std::shared_ptr<Task> task_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

SessionReactor* StartJobSession(Dispatcher& dispatcher, Worker& warm_thread,
                                absl::StatusOr<Caller> caller) {
  const auto session = std::make_shared<JobSession>(dispatcher, warm_thread, std::move(caller));
  session->Begin();
  return session.get();
}

}  // namespace devbroker::server
