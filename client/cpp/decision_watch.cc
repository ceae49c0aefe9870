#include "devbroker/decision_watch.h"

#include <atomic>
#include <stop_token>
#include <utility>

#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/retry.h"

namespace devbroker {
namespace {

using Update = v1::WatchDecisionsResponse;

absl::Status Stopped() { return absl::CancelledError("the watch was stopped"); }
absl::Status Quiet() { return absl::DeadlineExceededError("no decision came within the timeout"); }

}  // namespace

// Carries a watch on from call to call.
class DecisionWatch::Follower {
 public:
  Follower(std::shared_ptr<const internal::Connection> connection, const v1::DecisionFilter& filter,
           const WatchOptions& options)
      : connection_(std::move(connection)),
        retry_({.patience = options.resume_timeout, .stop = stop_.get_token()}) {
    *request_.mutable_filter() = filter;
    if (options.after_id) request_.set_after_id(*options.after_id);
  }

  // Waits for the daemon to say where the stream starts.
  absl::Status Begin() {
    const absl::Duration timeout = connection_->call_timeout();
    std::optional<absl::StatusOr<Update>> first;
    do {
      first = Read(timeout);
      if (!first) return internal::NoAnswer("the daemon", timeout);
    } while (retry_.After(first->status()));
    RETURN_IF_ERROR(first->status());
    if ((*first)->has_after_id()) return absl::OkStatus();
    return absl::InternalError("the daemon did not say where the watch starts");
  }

  absl::StatusOr<Update> Next(absl::Duration timeout) {
    const internal::Countdown countdown(timeout);
    while (!stop_.stop_requested()) {
      std::optional<absl::StatusOr<Update>> update = Read(countdown.left());
      if (!update) return Quiet();
      if (update->ok()) {
        if ((*update)->has_decision() || (*update)->has_gap()) return *std::move(update);
        continue;
      }
      if (!retry_.After(update->status()) && !stop_.stop_requested()) {
        retry_.Reset();
        return update->status();
      }
      if (countdown.over()) return Quiet();
    }
    return Stopped();
  }

  uint64_t last_id() const { return last_id_; }

  void Stop() { stop_.request_stop(); }

 private:
  // Feed::Read(), on a call that starts where the last one ended.
  std::optional<absl::StatusOr<Update>> Read(absl::Duration timeout) {
    if (feed_ == nullptr) feed_ = connection_->Follow(request_, timeout);
    std::optional<absl::StatusOr<Update>> update = feed_->Read(timeout, stop_.get_token());
    if (update && update->ok()) Pass(**update);
    if (update && !update->ok()) feed_.reset();
    return update;
  }

  void Pass(const Update& update) {
    retry_.Reset();
    if (update.has_after_id()) last_id_ = update.after_id();
    if (update.has_decision()) last_id_ = update.decision().id();
    if (update.has_gap()) last_id_ = update.gap().last_id();
    request_.set_after_id(last_id_);
  }

  const std::shared_ptr<const internal::Connection> connection_;
  std::stop_source stop_;
  internal::Retry retry_;
  v1::WatchDecisionsRequest request_;
  std::atomic<uint64_t> last_id_ = 0;
  std::unique_ptr<internal::Feed<Update>> feed_;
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
  return follower_->Next(timeout);
}

uint64_t DecisionWatch::last_id() const { return follower_->last_id(); }

void DecisionWatch::Stop() const { follower_->Stop(); }

}  // namespace devbroker
