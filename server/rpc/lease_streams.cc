#include "server/rpc/lease_streams.h"

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "server/rpc/from_api.h"
#include "server/rpc/to_api.h"
#include "server/rpc/update_stream.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxUnsentEvents = 16;

// A stream of one lease's events.
template <typename Response>
class EventStream : public UpdateStream<Response> {
 public:
  EventStream(Lessor& lessor, Seats& seats, absl::StatusOr<Visitor> caller)
      : lessor_(lessor), seats_(seats), caller_(std::move(caller)) {}

 protected:
  Lessor& lessor() const { return lessor_; }
  const Visitor& caller() const { return *caller_; }

  absl::Status Admit() {
    RETURN_IF_ERROR(caller_.status());
    ASSIGN_OR_RETURN(seat_, seats_.Take(caller_->accounts()));
    return absl::OkStatus();
  }

  // The ticket is withdrawn when the call ends.
  void Keep(Lessor::Ticket ticket) { ticket_ = ticket; }

  Callback<LeaseEvent> Watcher(bool ends_with_lease) {
    return this->template Listener<absl::StatusOr<LeaseEvent>>(
        [this, ends_with_lease](const absl::StatusOr<LeaseEvent>& event) {
          if (!event.ok()) return this->Conclude(event.status());
          Queue(*event);
          if (ends_with_lease && event->kind == LeaseEvent::Kind::kEnded) {
            this->Conclude(absl::OkStatus());
          }
        });
  }

  void Follow(const std::string& lease_id, bool tied) {
    Keep(lessor_.Watch(*caller_, lease_id, tied, Watcher(/*ends_with_lease=*/true)));
  }

  // For a caller that is not reading, all but the first event and the last can give way to one that
  // says so.
  void Queue(const LeaseEvent& event) {
    const bool last = event.kind == LeaseEvent::Kind::kEnded;
    if (last || unsent_.size() < kMaxUnsentEvents) return unsent_.push_back(ToApi(event));
    unsent_.resize(unsent_.front().kind() == v1::LeaseEvent::KIND_CURRENT ? 1 : 0);
    v1::LeaseEvent& dropped = unsent_.emplace_back();
    dropped.set_kind(v1::LeaseEvent::KIND_EVENTS_DROPPED);
    dropped.set_message("events were dropped, since they were not being read");
    *dropped.mutable_lease() = ToApi(event.lease);
  }

  bool TakeNext(Response& response) override {
    if (unsent_.empty()) return false;
    *response.mutable_event() = std::move(unsent_.front());
    unsent_.pop_front();
    return true;
  }

  void Withdraw() override {
    if (ticket_) lessor_.Withdraw(*ticket_);
    seat_ = nullptr;
  }

 private:
  Lessor& lessor_;
  Seats& seats_;
  const absl::StatusOr<Visitor> caller_;
  Seats::Seat seat_;
  std::optional<Lessor::Ticket> ticket_;
  std::deque<v1::LeaseEvent> unsent_;
};

class WatchStream final : public EventStream<v1::WatchLeaseResponse> {
 public:
  WatchStream(Lessor& lessor, Seats& seats, absl::StatusOr<Visitor> caller,
              const v1::WatchLeaseRequest& request)
      : EventStream(lessor, seats, std::move(caller)), request_(request) {}

 private:
  absl::Status Begin() override {
    RETURN_IF_ERROR(Admit());
    Follow(request_.lease_id(), /*tied=*/false);
    return absl::OkStatus();
  }

  const v1::WatchLeaseRequest& request_;
};

class OccupyStream final : public EventStream<v1::OccupyLeaseResponse> {
 public:
  OccupyStream(Lessor& lessor, Seats& seats, absl::StatusOr<Visitor> caller,
               const v1::OccupyLeaseRequest& request)
      : EventStream(lessor, seats, std::move(caller)), request_(request) {}

 private:
  absl::Status Begin() override {
    RETURN_IF_ERROR(Admit());
    Keep(lessor().Occupy(caller(), request_.lease_id(), request_.pid(),
                         Watcher(/*ends_with_lease=*/false)));
    return absl::OkStatus();
  }

  const v1::OccupyLeaseRequest& request_;
};

// Sends the request's latest place in line, then the grant, and then a tied lease's events.
class HoldStream final : public EventStream<v1::HoldLeaseResponse> {
 public:
  HoldStream(Lessor& lessor, Seats& seats, Handovers& handovers, absl::StatusOr<Visitor> caller,
             const v1::HoldLeaseRequest& request)
      : EventStream(lessor, seats, std::move(caller)), handovers_(handovers), request_(request) {}

 private:
  // A restart unties every lease, and only its TTL ends one whose holder does not come back.
  static absl::Status NeedsTtl() {
    return Error(reason::kBadRequest,
                 "a lease with no TTL can't be tied to a stream; drop no_ttl or end_with_stream");
  }

  absl::Status Begin() override {
    RETURN_IF_ERROR(Admit());
    ASSIGN_OR_RETURN(LeaseRequest wanted,
                     FromApi(request_.request(), caller(), lessor().inventory()));
    if (request_.end_with_stream() && !wanted.ttl) return NeedsTtl();
    attempt_ = handovers_.Begin(wanted);
    const auto answer = Listener<absl::StatusOr<Lease>>(
        [this](const absl::StatusOr<Lease>& lease) { OnAnswer(lease); });
    Keep(lessor().Acquire(
        std::move(wanted),
        [attempt = attempt_, answer](absl::StatusOr<Lease> lease) {
          if (lease.ok()) attempt->Granted(*lease);
          answer(std::move(lease));
        },
        Listener<PlaceInLine>([this](PlaceInLine place) {
          if (!answered_) place_ = std::move(place);
        })));
    return absl::OkStatus();
  }

  void OnAnswer(const absl::StatusOr<Lease>& lease) {
    answered_ = true;
    place_.reset();
    if (!lease.ok()) return Conclude(lease.status());
    if (!request_.end_with_stream()) {
      Queue({LeaseEvent::Kind::kCurrent, *lease});
      return Conclude(absl::OkStatus());
    }
    if (!lease->record.ttl) return Conclude(NeedsTtl());  // The request id is an earlier lease's.
    Follow(lease->record.id, /*tied=*/true);
  }

  bool TakeNext(v1::HoldLeaseResponse& response) override {
    if (place_) {
      *response.mutable_waiting() = ToApi(*std::exchange(place_, std::nullopt));
      return true;
    }
    if (!EventStream::TakeNext(response)) return false;
    if (attempt_ != nullptr) std::exchange(attempt_, nullptr)->Told();
    return true;
  }

  void Withdraw() override {
    EventStream::Withdraw();
    attempt_ = nullptr;
  }

  Handovers& handovers_;
  const v1::HoldLeaseRequest& request_;  // gRPC keeps it for as long as the call is open.
  std::shared_ptr<Handovers::Attempt> attempt_;
  std::optional<PlaceInLine> place_;
  bool answered_ = false;
};

}  // namespace

HoldLeaseReactor* StartHoldingLease(Lessor& lessor, Seats& seats, Handovers& handovers,
                                    absl::StatusOr<Visitor> caller,
                                    const v1::HoldLeaseRequest& request) {
  return HoldStream::Start<HoldStream>(lessor, seats, handovers, std::move(caller), request);
}

WatchLeaseReactor* StartWatchingLease(Lessor& lessor, Seats& seats, absl::StatusOr<Visitor> caller,
                                      const v1::WatchLeaseRequest& request) {
  return WatchStream::Start<WatchStream>(lessor, seats, std::move(caller), request);
}

OccupyLeaseReactor* StartOccupyingLease(Lessor& lessor, Seats& seats,
                                        absl::StatusOr<Visitor> caller,
                                        const v1::OccupyLeaseRequest& request) {
  return OccupyStream::Start<OccupyStream>(lessor, seats, std::move(caller), request);
}

}  // namespace devbroker::server
