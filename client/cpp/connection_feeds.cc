#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>

#include <optional>
#include <stop_token>
#include <utility>

#include "absl/time/clock.h"
#include "client/cpp/connection.h"
#include "client/cpp/stubs.h"

namespace devbroker::internal {
namespace {

// It always has one operation under way, so a Read() can give up waiting.
template <typename Message>
class CallFeed final : public Feed<Message> {
 public:
  template <typename Stub, typename Start, typename Request>
  CallFeed(const Channel& channel, Stub& stub, Start start, const Request& request,
           absl::Duration timeout)
      : channel_(channel) {
    channel.PrepareStream(context_, timeout);
    stream_ = (stub.*start)(&context_, request, &events_, this);
  }
  CallFeed(const CallFeed&) = delete;
  CallFeed& operator=(const CallFeed&) = delete;

  ~CallFeed() override {
    context_.TryCancel();
    events_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; events_.Next(&tag, &ok);) {
    }
  }

  std::optional<absl::StatusOr<Message>> Read(absl::Duration timeout,
                                              const std::stop_token& stop) override {
    const std::stop_callback cancel(stop, [this] { context_.TryCancel(); });
    const auto deadline = absl::ToChronoTime(absl::Now() + timeout);
    void* tag = nullptr;
    bool ok = false;
    while (events_.AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT) {
      const Step done = std::exchange(step_, ok ? Step::kRead : Step::kFinish);
      if (done == Step::kFinish) {
        if (stop.stop_requested()) return absl::CancelledError("the call was stopped");
        if (status_.ok()) status_ = grpc::Status(grpc::UNAVAILABLE, "the daemon closed the call");
        return channel_.Explain(status_);
      }
      if (!ok) {
        stream_->Finish(&status_, this);
        continue;
      }
      Message message = std::exchange(incoming_, {});
      stream_->Read(&incoming_, this);
      if (done == Step::kRead) return message;
    }
    return std::nullopt;
  }

 private:
  enum class Step : uint8_t { kStart, kRead, kFinish };

  const Channel& channel_;
  Step step_ = Step::kStart;
  Message incoming_;
  grpc::Status status_;
  grpc::CompletionQueue events_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReader<Message>> stream_;
};

}  // namespace

std::unique_ptr<Feed<v1::HoldLeaseResponse>> Connection::Follow(const v1::HoldLeaseRequest& request,
                                                                absl::Duration timeout) const {
  return std::make_unique<CallFeed<v1::HoldLeaseResponse>>(stubs_->lease_channel, stubs_->leases,
                                                           &v1::LeaseService::Stub::AsyncHoldLease,
                                                           request, timeout);
}

std::unique_ptr<Feed<v1::WatchLeaseResponse>> Connection::Follow(
    const v1::WatchLeaseRequest& request, absl::Duration timeout) const {
  return std::make_unique<CallFeed<v1::WatchLeaseResponse>>(
      stubs_->lease_channel, stubs_->leases, &v1::LeaseService::Stub::AsyncWatchLease, request,
      timeout);
}

std::unique_ptr<Feed<v1::OccupyLeaseResponse>> Connection::Follow(
    const v1::OccupyLeaseRequest& request, absl::Duration timeout) const {
  return std::make_unique<CallFeed<v1::OccupyLeaseResponse>>(
      stubs_->lease_channel, stubs_->leases, &v1::LeaseService::Stub::AsyncOccupyLease, request,
      timeout);
}

std::unique_ptr<Feed<v1::WatchDecisionsResponse>> Connection::Follow(
    const v1::WatchDecisionsRequest& request, absl::Duration timeout) const {
  return std::make_unique<CallFeed<v1::WatchDecisionsResponse>>(
      stubs_->main, stubs_->decisions, &v1::DecisionService::Stub::AsyncWatchDecisions, request,
      timeout);
}

std::unique_ptr<Feed<v1::DrainDeviceResponse>> Connection::Follow(
    const v1::DrainDeviceRequest& request) const {
  return std::make_unique<CallFeed<v1::DrainDeviceResponse>>(
      stubs_->main, stubs_->admin, &v1::AdminService::Stub::AsyncDrainDevice, request,
      absl::InfiniteDuration());
}

}  // namespace devbroker::internal
