#include "server/rpc/decision_watch.h"

#include <utility>
#include <variant>

#include "base/error.h"
#include "base/status_macros.h"
#include "server/rpc/update_stream.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxFollowers = 128;
constexpr size_t kMaxFollowersPerOwner = 32;

}  // namespace

// Goes round: read a stretch from the store, then write its items one by one. Only one of these is
// under way at a time, so a slow reader costs one stretch and no thread.
class DecisionWatches::Watch final : public UpdateStream<v1::WatchDecisionsResponse> {
 public:
  Watch(DecisionWatches& watches, absl::StatusOr<WatchRequest> request)
      : watches_(watches), request_(std::move(request)) {}

 private:
  absl::Status Begin() override {
    RETURN_IF_ERROR(request_.status());
    const uint64_t newest = watches_.store_.LastDecisionId();
    stretch_.last_id = request_->after_id.value_or(newest);
    if (stretch_.last_id > newest) {
      const absl::Status error =
          Error(reason::kDecisionNotFound, "can't resume after decision ", stretch_.last_id,
                ": this daemon's ids go up to ", newest,
                "; if the id is from another state folder, follow from 0 or from now");
      return WithDetail(error, "last_decision_id", newest);
    }
    ASSIGN_OR_RETURN(seat_, watches_.seats_.Take(request_->owner));
    Send();
    return absl::OkStatus();
  }

  bool TakeNext(v1::WatchDecisionsResponse& response) override {
    if (!std::exchange(opened_, true)) {
      response.set_after_id(stretch_.last_id);
      return true;
    }
    if (sent_ == stretch_.items.size()) {
      if (!reading_) ReadOn();
      return false;
    }
    const std::variant<Decision, Gap>& item = stretch_.items[sent_++];
    if (const auto* gap = std::get_if<Gap>(&item)) {
      response.mutable_gap()->set_first_id(gap->first_id);
      response.mutable_gap()->set_last_id(gap->last_id);
    } else {
      *response.mutable_decision() = watches_.to_message_(std::get<Decision>(item));
    }
    return true;
  }

  void ReadOn() {
    stretch_.items.clear();
    sent_ = 0;
    reading_ = true;
    const auto take = [this](absl::StatusOr<Stretch> stretch) {
      if (!stretch.ok()) return Conclude(stretch.status());
      stretch_ = *std::move(stretch);
      reading_ = false;
    };
    ticket_ = watches_.store_.Follow(request_->filter, stretch_.last_id,
                                     Listener<absl::StatusOr<Stretch>>(take));
  }

  void Withdraw() override {
    watches_.store_.Withdraw(ticket_);
    seat_ = nullptr;
  }

  DecisionWatches& watches_;
  const absl::StatusOr<WatchRequest> request_;
  Seats::Seat seat_;
  Store::Ticket ticket_ = 0;
  Stretch stretch_;
  size_t sent_ = 0;  // Of the stretch's items.
  bool opened_ = false;
  bool reading_ = false;
};

DecisionWatches::DecisionWatches(Store& store, ToMessage to_message)
    : store_(store),
      to_message_(std::move(to_message)),
      seats_("followers of decisions", kMaxFollowers, kMaxFollowersPerOwner) {}

WatchReactor* DecisionWatches::Start(absl::StatusOr<WatchRequest> request) {
  return Watch::Start<Watch>(*this, std::move(request));
}

}  // namespace devbroker::server
