#ifndef DEVBROKER_SERVER_RPC_UPDATE_STREAM_H_
#define DEVBROKER_SERVER_RPC_UPDATE_STREAM_H_

#include <grpcpp/support/server_callback.h>

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "base/strand.h"
#include "proto/status.h"

namespace devbroker::server {

// A call that reports things as they happen. One message is in flight at a time, and the next is
// asked for only when that has gone, so the derived class decides what a slow reader costs. All its
// state belongs to its own strand.
template <typename Response>
class UpdateStream : public grpc::ServerWriteReactor<Response>,
                     public std::enable_shared_from_this<UpdateStream<Response>> {
 public:
  // Makes a stream of a derived class that lives until gRPC is done with it, and calls its Begin().
  template <typename Stream, typename... Arguments>
  static grpc::ServerWriteReactor<Response>* Start(Arguments&&... arguments) {
    const auto stream = std::make_shared<Stream>(std::forward<Arguments>(arguments)...);
    UpdateStream& base = *stream;
    base.self_ = stream;
    base.Post([&base] {
      if (const absl::Status status = base.Begin(); !status.ok()) base.Close(status);
    });
    return stream.get();
  }

 protected:
  // An error ends the call.
  virtual absl::Status Begin() = 0;
  // Fills in the next message, or returns false if there is none for now.
  virtual bool TakeNext(Response& response) = 0;
  // Called once, however the call ends.
  virtual void Withdraw() = 0;

  // A callback for any thread. It runs `hear` on the strand and sends what is new, unless the call
  // has ended.
  template <typename News, typename Hear>
  std::function<void(News)> Listener(Hear hear) {
    return [self = this->shared_from_this(), hear](News news) {
      self->Post([&stream = *self, hear, news = std::forward<News>(news)]() mutable {
        if (stream.closed_) return;
        hear(std::move(news));
        stream.Send();
      });
    };
  }

  void Send() {
    if (closed_ || writing_) return;
    response_ = {};
    writing_ = TakeNext(response_);
    if (writing_) return this->StartWrite(&response_);
    if (outcome_) Close(*outcome_);
  }

  // Ends the call once TakeNext() has no more.
  void Conclude(absl::Status outcome) { outcome_ = std::move(outcome); }

 private:
  void Post(std::function<void()> step) {
    const auto self = this->shared_from_this();  // Outlasts the strand's run.
    strand_.Run([self, step = std::move(step)] { step(); });
  }

  void Close(const absl::Status& status) {
    if (std::exchange(closed_, true)) return;
    Withdraw();
    this->Finish(ToGrpcStatus(status));
  }

  void OnWriteDone(bool ok) final {
    Post([this, ok] {
      writing_ = false;
      ok ? Send() : Close(absl::CancelledError());
    });
  }
  void OnCancel() final {
    Post([this] { Close(absl::CancelledError()); });
  }
  void OnDone() final { const std::shared_ptr<UpdateStream> last = std::move(self_); }

  std::shared_ptr<UpdateStream> self_;  // gRPC's reference.
  Strand strand_;
  Response response_;
  std::optional<absl::Status> outcome_;
  bool writing_ = false;
  bool closed_ = false;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_UPDATE_STREAM_H_
