#include "client/cpp/lease_follower.h"

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"

namespace devbroker::internal {
namespace {

absl::Status Stopped() { return absl::CancelledError("the watch was stopped"); }
absl::Status Quiet() { return absl::DeadlineExceededError("no event came within the timeout"); }

}  // namespace

LeaseFollower::LeaseFollower(std::shared_ptr<const Connection> connection,
                             const std::string& lease_id, const LeaseWatchOptions& options)
    : connection_(std::move(connection)),
      stop_(options.stop),
      retry_({.patience = options.resume_timeout, .stop = options.stop}) {
  request_.set_lease_id(lease_id);
}

void LeaseFollower::Adopt(const v1::Lease& granted, Tie tie) {
  tie_ = std::move(tie);
  first_.emplace();
  first_->set_kind(v1::LeaseEvent::KIND_CURRENT);
  *first_->mutable_lease() = granted;
}

absl::Status LeaseFollower::Begin() {
  Reading reading;
  do {
    reading = ReadWatch(connection_->call_timeout());
    if (!reading) return NoAnswer("the daemon", connection_->call_timeout());
  } while (retry_.After(reading->status()));
  if (stop_.stop_requested()) return Stopped();
  retry_.Reset();
  ASSIGN_OR_RETURN(first_, *std::move(reading));
  return absl::OkStatus();
}

absl::StatusOr<v1::LeaseEvent> LeaseFollower::Next(absl::Duration timeout) {
  if (first_) return *std::exchange(first_, std::nullopt);
  RETURN_IF_ERROR(ended_);
  const Countdown countdown(timeout);
  while (!stop_.stop_requested()) {
    Reading reading = tie_ ? ReadTie(countdown.left()) : ReadWatch(countdown.left());
    if (!reading) return Quiet();
    if (reading->ok()) {
      retry_.Reset();
      v1::LeaseEvent event = **std::move(reading);
      if (event.kind() == v1::LeaseEvent::KIND_ENDED) ended_ = ErrorForEnd(event);
      if (event.kind() == v1::LeaseEvent::KIND_CURRENT && resumed_ && event.message().empty()) {
        event.set_message("the connection to the daemon is back");
      }
      return event;
    }
    resumed_ = true;
    if (!retry_.After(reading->status()) && !stop_.stop_requested()) {
      retry_.Reset();
      return reading->status();
    }
    if (countdown.over()) return Quiet();
  }
  return Stopped();
}

LeaseFollower::Reading LeaseFollower::ReadTie(absl::Duration timeout) {
  if (tie_->feed == nullptr) tie_->feed = connection_->Follow(tie_->request, timeout);
  const auto update = tie_->feed->Read(timeout, stop_);
  if (!update) return std::nullopt;
  if (update->ok() && (*update)->event().lease().id() == request_.lease_id()) {
    return (*update)->event();
  }
  tie_->feed.reset();
  const absl::Status& failure = update->status();
  if (absl::IsUnavailable(failure) || absl::IsCancelled(failure) ||
      HasReason(failure, reason::kLimitExceeded)) {
    return failure;
  }
  // The lease has ended, or the daemon has forgotten it and taken the request for a new one, which
  // has just ended with its call. A watch tells which.
  tie_.reset();
  resumed_ = true;
  return ReadWatch(timeout);
}

LeaseFollower::Reading LeaseFollower::ReadWatch(absl::Duration timeout) {
  if (watch_ == nullptr) watch_ = connection_->Follow(request_, timeout);
  const auto update = watch_->Read(timeout, stop_);
  if (!update) return std::nullopt;
  if (update->ok()) return (*update)->event();
  watch_.reset();
  return update->status();
}

absl::Status ErrorForEnd(const v1::LeaseEvent& ended) {
  const bool expired = ended.lease().end_reason() == v1::END_REASON_EXPIRED;
  return MakeError(expired ? reason::kLeaseExpired : reason::kLeaseEnded, ended.message(),
                   {{"lease_id", ended.lease().id()}});
}

}  // namespace devbroker::internal
