#include "devbroker/decision_watch.h"

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/stubs.h"

namespace devbroker {
namespace {

using Update = v1::WatchDecisionsResponse;

// Between attempts, since a daemon that is shutting down refuses each at once.
constexpr absl::Duration kResumePause = absl::Milliseconds(50);

absl::Status Stopped() { return absl::CancelledError("the watch was stopped"); }
absl::Status Quiet() { return absl::DeadlineExceededError("no decision came within the timeout"); }

// One WatchDecisions call. It always has one operation under way, so a Read() can give up waiting
// and leave the call as it was.
class WatchCall {
 public:
  WatchCall(internal::Stubs& stubs, const v1::WatchDecisionsRequest& request)
      : channel_(stubs.main),
        stream_(stubs.decisions.AsyncWatchDecisions(&context_, request, &events_, this)) {}
  WatchCall(const WatchCall&) = delete;
  WatchCall& operator=(const WatchCall&) = delete;

  ~WatchCall() {
    Cancel();
    events_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; events_.Next(&tag, &ok);) {
    }
  }

  // Nothing if `deadline` passes first. After an error, the call is of no more use.
  std::optional<absl::StatusOr<Update>> Read(absl::Time deadline) {
    void* tag = nullptr;
    bool ok = false;
    while (events_.AsyncNext(&tag, &ok, absl::ToChronoTime(deadline)) ==
           grpc::CompletionQueue::GOT_EVENT) {
      const Step done = std::exchange(step_, ok ? Step::kRead : Step::kFinish);
      if (done == Step::kFinish) {
        if (status_.ok()) status_ = grpc::Status(grpc::UNAVAILABLE, "the daemon closed the call");
        return channel_.Explain(status_);
      }
      if (!ok) {
        stream_->Finish(&status_, this);
        continue;
      }
      Update update = std::exchange(incoming_, {});
      stream_->Read(&incoming_, this);
      if (done == Step::kRead) return update;
    }
    return std::nullopt;
  }

  // Thread-safe.
  void Cancel() { context_.TryCancel(); }

 private:
  enum class Step : uint8_t { kStart, kRead, kFinish };

  const internal::Channel& channel_;
  Step step_ = Step::kStart;
  Update incoming_;
  grpc::Status status_;
  grpc::CompletionQueue events_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReader<Update>> stream_;
};

}  // namespace

// Carries a watch on from call to call.
class DecisionWatch::Follower {
 public:
  Follower(std::shared_ptr<const internal::Connection> connection, const v1::DecisionFilter& filter,
           const WatchOptions& options)
      : connection_(std::move(connection)), resume_timeout_(options.resume_timeout) {
    *request_.mutable_filter() = filter;
    if (options.after_id) request_.set_after_id(*options.after_id);
  }

  // Waits for the daemon to say where the stream starts.
  absl::Status Begin() {
    const absl::Duration timeout = connection_->stubs().call_timeout;
    const std::optional<absl::StatusOr<Update>> first = Read(absl::Now() + timeout);
    if (!first) {
      return absl::UnavailableError(
          absl::StrCat("the daemon did not answer within ", absl::FormatDuration(timeout)));
    }
    RETURN_IF_ERROR(first->status());
    if ((*first)->has_after_id()) return absl::OkStatus();
    return absl::InternalError("the daemon did not say where the watch starts");
  }

  absl::StatusOr<Update> Next(absl::Time deadline) {
    while (true) {
      std::optional<absl::StatusOr<Update>> update = Read(deadline);
      if (!update) return Quiet();
      if (update->ok()) {
        lost_since_.reset();
        if ((*update)->has_decision() || (*update)->has_gap()) return *std::move(update);
        continue;
      }
      const absl::Time now = absl::Now();
      if (!lost_since_) lost_since_ = now;
      if (!absl::IsUnavailable(update->status()) || now - *lost_since_ >= resume_timeout_) {
        lost_since_.reset();
        return update->status();
      }
      if (now >= deadline) return Quiet();
      absl::SleepFor(std::min(kResumePause, deadline - now));
    }
  }

  uint64_t last_id() const { return last_id_; }

  void Stop() {
    const MutexLock lock(mutex_);
    stopped_ = true;
    if (call_ != nullptr) call_->Cancel();
  }

 private:
  // WatchCall::Read(), on a call that starts where the last one ended.
  std::optional<absl::StatusOr<Update>> Read(absl::Time deadline) {
    connection_->stubs().main.AwaitReconnection(deadline - absl::Now());
    WatchCall* call = CurrentCall();
    if (call == nullptr) return Stopped();
    std::optional<absl::StatusOr<Update>> update = call->Read(deadline);
    const MutexLock lock(mutex_);
    if (stopped_) return Stopped();
    if (update && update->ok()) Pass(**update);
    if (update && !update->ok()) call_.reset();
    return update;
  }

  // Null once the watch is stopped.
  WatchCall* CurrentCall() {
    const MutexLock lock(mutex_);
    if (stopped_) return nullptr;
    if (call_ == nullptr) call_ = std::make_unique<WatchCall>(connection_->stubs(), request_);
    return call_.get();
  }

  void Pass(const Update& update) {
    if (update.has_after_id()) last_id_ = update.after_id();
    if (update.has_decision()) last_id_ = update.decision().id();
    if (update.has_gap()) last_id_ = update.gap().last_id();
    request_.set_after_id(last_id_);
  }

  const std::shared_ptr<const internal::Connection> connection_;
  const absl::Duration resume_timeout_;
  v1::WatchDecisionsRequest request_;
  std::optional<absl::Time> lost_since_;
  std::atomic<uint64_t> last_id_ = 0;

  Mutex mutex_;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  // Only the reading thread replaces it.
  std::unique_ptr<WatchCall> call_ ABSL_GUARDED_BY(mutex_);
};

absl::StatusOr<DecisionWatch> DecisionWatch::Start(
    std::shared_ptr<const internal::Connection> connection, const v1::DecisionFilter& filter,
    const WatchOptions& options) {
  auto follower = std::make_unique<Follower>(std::move(connection), filter, options);
  RETURN_IF_ERROR(follower->Begin());
  return DecisionWatch(std::move(follower));
}

DecisionWatch::DecisionWatch(std::unique_ptr<Follower> follower) : follower_(std::move(follower)) {}
DecisionWatch::DecisionWatch(DecisionWatch&& other) noexcept = default;
DecisionWatch& DecisionWatch::operator=(DecisionWatch&& other) noexcept = default;
DecisionWatch::~DecisionWatch() = default;

absl::StatusOr<Update> DecisionWatch::Next(absl::Duration timeout) {
  return follower_->Next(absl::Now() + timeout);
}

uint64_t DecisionWatch::last_id() const { return follower_->last_id(); }

void DecisionWatch::Stop() const { follower_->Stop(); }

}  // namespace devbroker
