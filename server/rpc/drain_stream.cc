#include "server/rpc/drain_stream.h"

#include <cstdint>

#include "base/deferred.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/leases/lessor.h"
#include "server/rpc/paging.h"
#include "server/rpc/to_api.h"
#include "server/rpc/update_stream.h"

namespace devbroker::server {

// Drains the device, then reports its holders until there are none. A slow reader gets only the
// latest list.
class DrainStreams::Stream final : public UpdateStream<v1::DrainDeviceResponse> {
 public:
  Stream(DrainStreams& streams, absl::StatusOr<DrainRequest> request)
      : streams_(streams), request_(std::move(request)) {}

 private:
  absl::Status Begin() override {
    RETURN_IF_ERROR(request_.status());
    const Done drained = Listener<absl::Status>(
        [this](const absl::Status& status) { status.ok() ? WatchHolders() : Conclude(status); });
    streams_.warden_.Drain(request_->order, request_->deadline,
                           [on_begun = request_->on_begun, drained](const absl::Status& status) {
                             if (status.ok()) on_begun();
                             drained(status);
                           });
    return absl::OkStatus();
  }

  void WatchHolders() {
    const std::string& device_id = request_->order.device_id;
    {
      const MutexLock lock(streams_.mutex_);
      streams_.waiting_[this] = {
          device_id, Listener<absl::Status>([this](const absl::Status& why) { End(why); })};
    }
    ticket_ = streams_.lessor_.WatchHolders(
        device_id, Listener<absl::StatusOr<Holders>>([this](absl::StatusOr<Holders> holders) {
          if (ended_) return;
          if (!holders.ok()) return End(holders.status());
          unsent_ = *std::move(holders);
          if (unsent_->count == 0) End(absl::OkStatus());
        }));
  }

  void End(const absl::Status& outcome) {
    if (!std::exchange(ended_, true)) Conclude(outcome);
  }

  bool TakeNext(v1::DrainDeviceResponse& response) override {
    const std::optional<Holders> holders = std::exchange(unsent_, std::nullopt);
    if (!holders) return false;
    // One page and no token: `remaining` says whether there are more.
    FillPage(holders->oldest, holders->oldest.size(), *response.mutable_leases(),
             [](const Lease& last) { return last.record.fencing_token; });
    response.set_remaining(static_cast<uint32_t>(holders->count));
    return true;
  }

  void Withdraw() override {
    if (ticket_) streams_.lessor_.Withdraw(*ticket_);
    const MutexLock lock(streams_.mutex_);
    streams_.waiting_.erase(this);
  }

  DrainStreams& streams_;
  const absl::StatusOr<DrainRequest> request_;
  std::optional<Lessor::Ticket> ticket_;
  std::optional<Holders> unsent_;
  bool ended_ = false;
};

DrainReactor* DrainStreams::Start(absl::StatusOr<DrainRequest> request) {
  return Stream::Start<Stream>(*this, std::move(request));
}

void DrainStreams::CallOff(const std::string& device_id, const std::string& admin) {
  Deferred after;
  const MutexLock lock(mutex_);
  for (const auto& [stream, waiter] : waiting_) {
    if (waiter.first != device_id) continue;
    after.Call(waiter.second, Error(reason::kJobCancelled, "the drain is called off: ",
                                    Quote(admin), " has uncordoned ", device_id));
  }
}

}  // namespace devbroker::server
