#include "client/cpp/job_session.h"

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>

#include <optional>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "base/companion.h"
#include "base/linger.h"
#include "base/packet.h"
#include "client/cpp/companion.h"
#include "client/cpp/stubs.h"

namespace devbroker::internal {

// One call that runs job after job.
class JobSession {
 public:
  JobSession(const Channel& channel, absl::Duration timeout) {
    channel.PrepareStream(context_, timeout);
  }
  virtual ~JobSession() = default;

  // After an error, the session is of no more use.
  virtual grpc::Status Exchange(const v1::RunJobsRequest& request, v1::RunJobsResponse& response,
                                absl::Time deadline) = 0;

  // Whether the last request left this process.
  bool sent() const { return sent_; }

 protected:
  // Waits for operations, and stores whether each succeeded in the bool that is its tag. Returns
  // false if the deadline passed, and the call was cancelled.
  bool Collect(int operations, absl::Time deadline) {
    bool late = false;
    while (operations > 0) {
      void* tag = nullptr;
      bool ok = false;
      const auto next = [&](auto until) {
        return events_.AsyncNext(&tag, &ok, until) == grpc::CompletionQueue::GOT_EVENT;
      };
      if (Linger([&] { return next(gpr_time_0(GPR_CLOCK_MONOTONIC)); }) ||
          next(absl::ToChronoTime(late ? absl::InfiniteFuture() : deadline))) {
        *static_cast<bool*>(tag) = ok;
        --operations;
      } else {
        late = true;
        context_.TryCancel();
      }
    }
    return !late;
  }

  // Why the daemon has ended the call.
  template <typename Stream>
  grpc::Status Finish(Stream& stream, absl::Time deadline) {
    grpc::Status status;
    bool finished = false;
    stream.Finish(&status, &finished);
    if (!Collect(1, deadline)) return Late();
    return status.ok() ? grpc::Status(grpc::UNAVAILABLE, "the daemon closed the call") : status;
  }

  static grpc::Status Late() { return {grpc::DEADLINE_EXCEEDED, ""}; }

  void Close() {
    context_.TryCancel();
    events_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; events_.Next(&tag, &ok);) {
    }
  }

  grpc::CompletionQueue events_;
  grpc::ClientContext context_;
  bool sent_ = false;
};

namespace {

constexpr size_t kMaxIdleSessions = 8;
constexpr absl::Duration kTimeWithoutLocal = absl::Seconds(1);

class StreamSession final : public JobSession {
 public:
  StreamSession(Stubs& stubs, absl::Duration timeout) : JobSession(stubs.main, timeout) {
    context_.set_initial_metadata_corked(true);  // The call starts with its first job.
    stream_ = stubs.jobs.PrepareAsyncRunJobs(&context_, &events_);
    stream_->StartCall(nullptr);
  }
  ~StreamSession() override { Close(); }

  grpc::Status Exchange(const v1::RunJobsRequest& request, v1::RunJobsResponse& response,
                        absl::Time deadline) override {
    bool answered = false;
    stream_->Write(request, &sent_);
    stream_->Read(&response, &answered);
    if (!Collect(2, deadline)) return Late();
    return answered ? grpc::Status::OK : Finish(*stream_, absl::InfiniteFuture());
  }

 private:
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::RunJobsRequest, v1::RunJobsResponse>> stream_;
};

class LocalSession final : public JobSession {
 public:
  LocalSession(Stubs& stubs, Companion companion, absl::Duration timeout)
      : JobSession(stubs.main, timeout), companion_(std::move(companion)) {
    const absl::Time deadline = absl::Now() + timeout;
    v1::RunLocalJobsRequest request;
    request.set_ticket(companion_.ticket());
    bool started = false;
    stream_ = stubs.companion.AsyncRunLocalJobs(&context_, request, &events_, &started);
    if (!Collect(1, deadline) || !started) return;
    v1::RunLocalJobsResponse response;
    stream_->Read(&response, &ready_);
    if (!Collect(1, deadline)) ready_ = false;
  }
  ~LocalSession() override { Close(); }

  bool ready() const { return ready_; }

  grpc::Status Exchange(const v1::RunJobsRequest& request, v1::RunJobsResponse& response,
                        absl::Time deadline) override {
    sent_ = SendPacket(companion_.fd(), request.SerializeAsString()).ok();
    if (!sent_) return {grpc::UNAVAILABLE, "the daemon closed the call"};
    absl::StatusOr<Packet> packet;
    const auto arrived = [&] {
      packet = ReceivePacket(companion_.fd(), buffer_);
      return !absl::IsUnavailable(packet.status());
    };
    if (!Linger(arrived) && !(companion_.Await(deadline - absl::Now()) && arrived())) return Late();
    if (absl::IsAborted(packet.status())) return Finish(*stream_, deadline);
    if (packet.ok() &&
        response.ParseFromArray(packet->bytes.data(), static_cast<int>(packet->bytes.size()))) {
      return grpc::Status::OK;
    }
    return {grpc::INTERNAL, "the daemon's answer is malformed"};
  }

 private:
  const Companion companion_;
  std::unique_ptr<grpc::ClientAsyncReader<v1::RunLocalJobsResponse>> stream_;
  std::string buffer_ = std::string(2 * kMaxLocalJobBytes, 0);
  bool ready_ = false;
};

}  // namespace

JobSessions::JobSessions(Stubs& stubs) : stubs_(stubs) {}

JobSessions::~JobSessions() = default;

absl::StatusOr<v1::RunJobsResponse> JobSessions::Run(const v1::RunJobsRequest& request,
                                                     uint64_t most_result_bytes,
                                                     absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  const bool small =
      request.ByteSizeLong() <= kMaxLocalJobBytes && most_result_bytes <= kMaxLocalJobBytes;
  while (true) {
    std::unique_ptr<JobSession> session = small ? TakeIdle(/*local=*/true) : nullptr;
    bool reused = session != nullptr;
    if (small && !reused) session = OpenLocal(deadline - absl::Now());
    const bool local = session != nullptr;
    if (!local) {
      session = TakeIdle(/*local=*/false);
      reused = session != nullptr;
      if (!reused) session = std::make_unique<StreamSession>(stubs_, deadline - absl::Now());
    }
    v1::RunJobsResponse response;
    const grpc::Status status = session->Exchange(request, response, deadline);
    if (status.ok()) {
      KeepIdle(std::move(session), local);
      return response;
    }
    // A session that ended while it was idle, as in a restart, says nothing about the daemon now.
    if (!reused || session->sent() || absl::Now() >= deadline) return stubs_.main.Explain(status);
  }
}

std::unique_ptr<JobSession> JobSessions::TakeIdle(bool local) {
  const MutexLock lock(mutex_);
  std::vector<std::unique_ptr<JobSession>>& idle = local ? idle_local_ : idle_;
  if (idle.empty()) return nullptr;
  std::unique_ptr<JobSession> session = std::move(idle.back());
  idle.pop_back();
  return session;
}

// Whatever the cause of a failure, RunJobs either works or reports it.
std::unique_ptr<JobSession> JobSessions::OpenLocal(absl::Duration timeout) {
  {
    const MutexLock lock(mutex_);
    if (!without_local_.over()) return nullptr;
  }
  const Countdown countdown(timeout);
  if (std::optional<Companion> companion = Companion::Connect(stubs_.companion_path, timeout)) {
    auto session = std::make_unique<LocalSession>(stubs_, *std::move(companion), countdown.left());
    if (session->ready()) return session;
  }
  const MutexLock lock(mutex_);
  without_local_ = Countdown(kTimeWithoutLocal);
  return nullptr;
}

void JobSessions::KeepIdle(std::unique_ptr<JobSession> session, bool local) {
  const MutexLock lock(mutex_);
  std::vector<std::unique_ptr<JobSession>>& idle = local ? idle_local_ : idle_;
  if (idle.size() < kMaxIdleSessions) idle.push_back(std::move(session));
}

}  // namespace devbroker::internal
