#include "server/rpc/local_jobs.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "base/companion.h"
#include "base/error.h"
#include "base/linger.h"
#include "base/packet.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "proto/status.h"
#include "server/rpc/job_from_api.h"
#include "server/rpc/job_session.h"
#include "server/rpc/to_api.h"

namespace devbroker::server {
namespace {

constexpr uint64_t kStopId = 0;

bool Watch(const UniqueFd& epoll, const UniqueFd& file, uint64_t id) {
  epoll_event event = {.events = EPOLLIN, .data = {.u64 = id}};
  return epoll_ctl(epoll.get(), EPOLL_CTL_ADD, file.get(), &event) == 0;
}

grpc::Status Misuse() {
  return ToGrpcStatus(Error(reason::kBadRequest, "each packet must be a RunJobsRequest of at most ",
                            FormatBytes(kMaxLocalJobBytes), ", sent after the last one's answer"));
}

bool RunsWhereLingeringPays(const AdmittedJob& admitted) {
  const auto* queue = std::get_if<Queue>(&admitted.target);
  return queue != nullptr && WorthLingering(queue->partition().device().info);
}

}  // namespace

// The call never ends while a job runs.
class LocalJobs::Call final : public LocalJobsReactor, public std::enable_shared_from_this<Call> {
 public:
  Call(LocalJobs& jobs, uint64_t id, Visitor caller)
      : jobs_(jobs), id_(id), caller_(std::move(caller)) {}

  void Begin(Companion companion) {
    {
      const MutexLock lock(mutex_);
      if (end_) return;
      companion_ = std::move(companion);
      if (Watch(jobs_.epoll_, *companion_, id_)) return StartWrite(&ready_);
    }
    Stop(ToGrpcStatus(Error(reason::kNotSupported, "the daemon can't watch another connection")));
  }

  // For the reading thread. Returns whether that should stay awake for the next job.
  bool TakeJob(std::span<char> buffer) {
    absl::StatusOr<Packet> packet;
    bool was_busy = false;
    {
      const MutexLock lock(mutex_);
      if (end_) return false;
      packet = ReceivePacket(companion_->get(), buffer);
      if (packet.ok()) was_busy = std::exchange(busy_, true);
    }
    if (!packet.ok() || was_busy) {
      if (absl::IsUnavailable(packet.status())) return false;
      Stop(absl::IsAborted(packet.status()) ? grpc::Status::OK : Misuse());
      return false;
    }
    absl::StatusOr<AdmittedJob> admitted = Admit(packet->bytes);
    if (!admitted.ok()) {
      Answer({.state = JobState::kFailed, .error = admitted.status()}, {});
      return false;
    }
    const bool linger = RunsWhereLingeringPays(*admitted);
    Follow(jobs_.dispatcher_.Run(*std::move(admitted),
                                 std::bind_front(&Call::Answer, shared_from_this())));
    return linger;
  }

  // Ends the call: now, or when its job has ended.
  void End(const grpc::Status& status) {
    {
      const MutexLock lock(mutex_);
      if (end_) return;
      end_ = status;
      if (companion_) epoll_ctl(jobs_.epoll_.get(), EPOLL_CTL_DEL, companion_->get(), nullptr);
      if (busy_) return;
      companion_ = nullptr;
    }
    Finish(status);
  }

 private:
  // End(), which also cancels the job.
  void Stop(const grpc::Status& status) {
    const std::shared_ptr<Call> self = shared_from_this();
    std::shared_ptr<Task> task;
    {
      const MutexLock lock(mutex_);
      cancelled_ = true;
      task = task_;
    }
    End(status);
    if (task != nullptr) task->Cancel();
  }

  absl::StatusOr<AdmittedJob> Admit(absl::string_view packet) {
    ASSIGN_OR_RETURN(pass_, jobs_.gate_.AdmitJob(caller_));
    v1::RunJobsRequest request;
    if (!request.ParseFromArray(packet.data(), static_cast<int>(packet.size()))) {
      return Error(reason::kBadRequest, "the packet is not a RunJobsRequest");
    }
    return AdmitJob(jobs_.dispatcher_.workspaces(), caller_, request);
  }

  void Follow(const std::shared_ptr<Task>& task) {
    {
      const MutexLock lock(mutex_);
      task_ = task;
      if (!cancelled_) return;
    }
    task->Cancel();
  }

  void Answer(JobReport job, Window window) {
    if (window.bytes.size() > kMaxLocalJobBytes) {
      job.state = JobState::kFailed;
      job.error =
          Error(reason::kResultTooLarge, "the result has ", FormatBytes(window.bytes.size()),
                ", which is too much for one packet; use Transfer");
      window = {};
    }
    v1::RunJobsResponse response;
    FillResult(job, std::move(window), response);
    const std::string packet = response.SerializeAsString();
    pass_ = nullptr;

    Companion companion;
    std::optional<grpc::Status> end;
    {
      const MutexLock lock(mutex_);
      busy_ = false;
      end = end_;
      companion = end ? std::move(companion_) : companion_;
    }
    const bool sent = SendPacket(companion->get(), packet).ok();
    companion = nullptr;
    if (end) return Finish(*end);
    if (!sent) End(Misuse());
  }

  void OnCancel() override { Stop(grpc::Status::CANCELLED); }

  void OnDone() override {
    const std::shared_ptr<Call> self = shared_from_this();
    const MutexLock lock(jobs_.mutex_);
    jobs_.open_.erase(id_);
  }

  LocalJobs& jobs_;
  const uint64_t id_;
  const Visitor caller_;
  const v1::RunLocalJobsResponse ready_;
  Throttle::Pass pass_;  // From a job's arrival until its answer.

  Mutex mutex_;
  Companion companion_ ABSL_GUARDED_BY(mutex_);
  bool busy_ ABSL_GUARDED_BY(mutex_) = false;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<grpc::Status> end_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Task> task_ ABSL_GUARDED_BY(mutex_);
};

LocalJobs::LocalJobs(Dispatcher& dispatcher, Gate& gate)
    : dispatcher_(dispatcher),
      gate_(gate),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      stop_(eventfd(0, EFD_CLOEXEC)) {
  if (Watch(epoll_, stop_, kStopId)) thread_ = std::thread(&LocalJobs::Serve, this);
}

LocalJobs::~LocalJobs() {
  eventfd_write(stop_.get(), 1);
  if (thread_.joinable()) thread_.join();
}

LocalJobsReactor* LocalJobs::Start(Visitor caller, absl::StatusOr<Companion> companion) {
  std::shared_ptr<Call> call;
  bool dismissed = false;
  {
    const MutexLock lock(mutex_);
    call = std::make_shared<Call>(*this, ++last_id_, std::move(caller));
    open_.emplace(last_id_, call);
    dismissed = dismissed_;
  }
  if (dismissed || !companion.ok()) {
    call->End(dismissed ? Dismissal() : ToGrpcStatus(companion.status()));
  } else {
    call->Begin(*std::move(companion));
  }
  return call.get();
}

void LocalJobs::Dismiss() {
  std::map<uint64_t, std::shared_ptr<Call>> open;
  {
    const MutexLock lock(mutex_);
    dismissed_ = true;
    open = open_;
  }
  for (const auto& [id, call] : open) call->End(Dismissal());
}

// epoll takes the connections that are ready in turn, so none can keep the others waiting.
void LocalJobs::Serve() {
  std::string buffer(kMaxLocalJobBytes, 0);
  for (bool linger = false;;) {
    epoll_event event = {};
    const auto ready = [&](int timeout) {
      return epoll_wait(epoll_.get(), &event, 1, timeout) > 0;
    };
    if (!(linger && Linger([&] { return ready(0); })) && !ready(-1)) continue;
    if (event.data.u64 == kStopId) return;
    const std::shared_ptr<Call> call = Find(event.data.u64);
    linger = call != nullptr && call->TakeJob(buffer);
  }
}

std::shared_ptr<LocalJobs::Call> LocalJobs::Find(uint64_t id) {
  const MutexLock lock(mutex_);
  const auto found = open_.find(id);
  return found == open_.end() ? nullptr : found->second;
}

}  // namespace devbroker::server
