#include "server/rpc/decision_watch.h"

#include <memory>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/strand.h"
#include "base/text.h"
#include "proto/status.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxFollowers = 128;
constexpr size_t kMaxFollowersPerOwner = 32;

}  // namespace

// Goes round: read a stretch from the store, then write its items one by one. Only one of these is
// under way at a time, so a slow reader costs one stretch and no thread. All its state belongs to
// its own strand.
class DecisionWatches::Watch final : public WatchReactor,
                                     public std::enable_shared_from_this<Watch> {
 public:
  explicit Watch(DecisionWatches& watches) : watches_(watches) {}

  void Begin(absl::StatusOr<WatchRequest> request) {
    self_ = shared_from_this();
    Post([this, request = std::move(request)] {
      const absl::Status status = request.ok() ? Admit(*request) : request.status();
      if (!status.ok()) return Close(status);
      response_.set_after_id(stretch_.last_id);
      StartWrite(&response_);
    });
  }

 private:
  absl::Status Admit(const WatchRequest& request) {
    const uint64_t newest = watches_.store_.LastDecisionId();
    stretch_.last_id = request.after_id.value_or(newest);
    if (stretch_.last_id > newest) {
      const absl::Status error =
          Error(reason::kDecisionNotFound, "can't resume after decision ", stretch_.last_id,
                ": this daemon's ids go up to ", newest,
                "; if the id is from another state folder, follow from 0 or from now");
      return WithDetail(error, "last_decision_id", newest);
    }
    RETURN_IF_ERROR(watches_.TakeSeat(request.owner));
    seat_ = request.owner;
    filter_ = request.filter;
    return absl::OkStatus();
  }

  void Post(std::function<void()> step) {
    const std::shared_ptr<Watch> self = shared_from_this();  // Outlasts the strand's run.
    strand_.Run([self, step = std::move(step)] { step(); });
  }

  void SendNext() {
    if (closed_) return;
    response_.Clear();
    if (sent_ == stretch_.items.size()) return ReadOn();
    const std::variant<Decision, Gap>& item = stretch_.items[sent_++];
    if (const auto* gap = std::get_if<Gap>(&item)) {
      response_.mutable_gap()->set_first_id(gap->first_id);
      response_.mutable_gap()->set_last_id(gap->last_id);
    } else {
      *response_.mutable_decision() = watches_.to_message_(std::get<Decision>(item));
    }
    StartWrite(&response_);
  }

  void ReadOn() {
    stretch_.items.clear();
    sent_ = 0;
    ticket_ = watches_.store_.Follow(filter_, stretch_.last_id,
                                     std::bind_front(&Watch::OnRead, shared_from_this()));
  }

  void OnRead(absl::StatusOr<Stretch> stretch) {
    Post([this, stretch = std::move(stretch)]() mutable {
      if (!stretch.ok()) return Close(stretch.status());
      stretch_ = *std::move(stretch);
      SendNext();
    });
  }

  void Close(const absl::Status& status) {
    if (std::exchange(closed_, true)) return;
    watches_.store_.Withdraw(ticket_);
    if (seat_) watches_.LeaveSeat(*seat_);
    Finish(ToGrpcStatus(status));
  }

  void OnWriteDone(bool ok) override {
    Post([this, ok] { ok ? SendNext() : Close(absl::CancelledError()); });
  }
  void OnCancel() override {
    Post([this] { Close(absl::CancelledError()); });
  }
  void OnDone() override { const std::shared_ptr<Watch> last = std::move(self_); }

  DecisionWatches& watches_;
  std::shared_ptr<Watch> self_;  // gRPC's reference.
  Strand strand_;
  std::optional<std::string> seat_;
  DecisionFilter filter_;
  Store::Ticket ticket_ = 0;
  Stretch stretch_;
  size_t sent_ = 0;  // Of the stretch's items.
  v1::WatchDecisionsResponse response_;
  bool closed_ = false;
};

DecisionWatches::DecisionWatches(Store& store, ToMessage to_message)
    : store_(store), to_message_(std::move(to_message)) {}

WatchReactor* DecisionWatches::Start(absl::StatusOr<WatchRequest> request) {
  const auto watch = std::make_shared<Watch>(*this);
  watch->Begin(std::move(request));
  return watch.get();
}

absl::Status DecisionWatches::TakeSeat(const std::string& owner) {
  const MutexLock lock(mutex_);
  if (seated_.count(owner) >= kMaxFollowersPerOwner) {
    return Error(reason::kLimitExceeded, Quote(owner), " already has ", kMaxFollowersPerOwner,
                 " followers of decisions, which is the limit for one user; stop one of them");
  }
  if (seated_.size() >= kMaxFollowers) {
    return Error(reason::kLimitExceeded, "decisions already have ", kMaxFollowers,
                 " followers, which is the limit; try again when one has stopped");
  }
  seated_.insert(owner);
  return absl::OkStatus();
}

void DecisionWatches::LeaveSeat(const std::string& owner) {
  const MutexLock lock(mutex_);
  seated_.erase(seated_.find(owner));
}

}  // namespace devbroker::server
