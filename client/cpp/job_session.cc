#include "client/cpp/job_session.h"

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>

#include <chrono>
#include <utility>

#include "absl/time/clock.h"
#include "base/linger.h"
#include "client/cpp/stubs.h"

namespace devbroker::internal {
namespace {

constexpr size_t kMaxIdleSessions = 8;

}  // namespace

// One RunJobs call.
class JobSessions::Session {
 public:
  Session(const Channel& channel, v1::JobService::Stub& stub, absl::Duration timeout) {
    channel.PrepareStream(context_, timeout);
    context_.set_initial_metadata_corked(true);  // The call starts with its first job.
    stream_ = stub.PrepareAsyncRunJobs(&context_, &events_);
    stream_->StartCall(nullptr);
  }

  ~Session() {
    context_.TryCancel();
    events_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; events_.Next(&tag, &ok);) {
    }
  }

  // After an error, the session is of no more use.
  grpc::Status Exchange(const v1::RunJobsRequest& request, v1::RunJobsResponse& response,
                        absl::Time deadline) {
    bool answered = false;
    stream_->Write(request, &sent_);
    stream_->Read(&response, &answered);
    bool late = false;
    for (int pending = 2; pending > 0;) {
      if (Collect(late ? absl::InfiniteFuture() : deadline)) {
        --pending;
      } else {
        late = true;
        context_.TryCancel();
      }
    }
    if (late) return {grpc::DEADLINE_EXCEEDED, ""};
    if (answered) return grpc::Status::OK;

    grpc::Status status;
    bool finished = false;
    stream_->Finish(&status, &finished);
    Collect(absl::InfiniteFuture());
    return status.ok() ? grpc::Status(grpc::UNAVAILABLE, "the daemon closed the call") : status;
  }

  // Whether the last request left this process.
  bool sent() const { return sent_; }

 private:
  // Waits for an operation, and stores whether it succeeded in the bool that is its tag.
  bool Collect(absl::Time deadline) {
    void* tag = nullptr;
    bool ok = false;
    const auto next = [&](auto until) {
      return events_.AsyncNext(&tag, &ok, until) == grpc::CompletionQueue::GOT_EVENT;
    };
    if (!Linger([&] { return next(gpr_time_0(GPR_CLOCK_MONOTONIC)); }) &&
        !next(absl::ToChronoTime(deadline))) {
      return false;
    }
    *static_cast<bool*>(tag) = ok;
    return true;
  }

  grpc::CompletionQueue events_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::RunJobsRequest, v1::RunJobsResponse>> stream_;
  bool sent_ = false;
};

JobSessions::JobSessions(const Channel& channel, v1::JobService::Stub& stub)
    : channel_(channel), stub_(stub) {}

JobSessions::~JobSessions() = default;

absl::StatusOr<v1::RunJobsResponse> JobSessions::Run(const v1::RunJobsRequest& request,
                                                     absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  while (true) {
    std::unique_ptr<Session> session = TakeIdle();
    const bool reused = session != nullptr;
    if (!reused) session = std::make_unique<Session>(channel_, stub_, timeout);
    v1::RunJobsResponse response;
    const grpc::Status status = session->Exchange(request, response, deadline);
    if (status.ok()) {
      KeepIdle(std::move(session));
      return response;
    }
    // A session that ended while it was idle, as in a restart, says nothing about the daemon now.
    if (!reused || session->sent() || absl::Now() >= deadline) return channel_.Explain(status);
  }
}

std::unique_ptr<JobSessions::Session> JobSessions::TakeIdle() {
  const MutexLock lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<Session> session = std::move(idle_.back());
  idle_.pop_back();
  return session;
}

void JobSessions::KeepIdle(std::unique_ptr<Session> session) {
  const MutexLock lock(mutex_);
  if (idle_.size() < kMaxIdleSessions) idle_.push_back(std::move(session));
}

}  // namespace devbroker::internal
