#ifndef DEVBROKER_SERVER_RPC_UNARY_CALL_H_
#define DEVBROKER_SERVER_RPC_UNARY_CALL_H_

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <functional>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "base/worker.h"
#include "proto/status.h"
#include "server/rpc/gate.h"

namespace devbroker::server {

using UnaryReactor = grpc::ServerUnaryReactor;

// A unary call that is answered later, unless its caller goes away first. Thread-safe.
class UnaryCall final : public UnaryReactor {
 public:
  explicit UnaryCall(Worker& cancellations) : cancellations_(cancellations) {}

  static std::shared_ptr<UnaryCall> Create(Gate& gate) {
    auto call = std::make_shared<UnaryCall>(gate.cancellations());
    call->self_ = call;
    return call;
  }

  // Ends the call with `status`, if it is still open; on success, after `fill` has written the
  // response, which exists only as long as the call is open. Returns whether it was.
  template <typename Fill>
  bool Answer(const absl::Status& status, Fill fill) {
    {
      const MutexLock lock(mutex_);
      if (std::exchange(answered_, true)) return false;
      on_cancel_ = nullptr;
    }
    if (status.ok()) fill();
    Finish(ToGrpcStatus(status));
    return true;
  }

  // Calls `undo` if the caller goes away before the answer. gRPC reports that only once the handler
  // has returned, so set this in the handler.
  void IfCancelled(std::function<void()> undo) {
    const MutexLock lock(mutex_);
    if (!answered_) on_cancel_ = std::move(undo);
  }

  // For a read of the store that will answer this call.
  Store::Overseer Overseer(Gate& gate, const CallContext& context) {
    return gate.Oversee(context, [self = self_] {
      const MutexLock lock(self->mutex_);
      return !self->answered_;
    });
  }

 private:
  // gRPC would otherwise wake a thread to end each call, which costs a busy daemon a fifth of its
  // rate. The two reactions must then be trivial. This is not part of gRPC's API: if a later
  // version lacks it, delete it, and only speed is lost.
  bool InternalInlineable() override { return true; }

  void OnCancel() override {
    std::function<void()> undo;
    {
      const MutexLock lock(mutex_);
      if (std::exchange(answered_, true)) return;
      undo = std::exchange(on_cancel_, nullptr);
    }
    // A connection that drops can cancel hundreds of waits, and no renewal may queue behind them.
    cancellations_.Post([self = self_, undo = std::move(undo)] {
      if (undo) undo();
      self->Finish(grpc::Status::CANCELLED);
    });
  }

  void OnDone() override { const std::shared_ptr<UnaryCall> last = std::move(self_); }

  Worker& cancellations_;
  std::shared_ptr<UnaryCall> self_;  // gRPC's reference.
  Mutex mutex_;
  bool answered_ ABSL_GUARDED_BY(mutex_) = false;
  std::function<void()> on_cancel_ ABSL_GUARDED_BY(mutex_);
};

// Serves a call that the gate admits with `handle(visitor)`, which fills the response and returns a
// status.
template <typename Request, typename Handle>
UnaryReactor* AnswerNow(Gate& gate, CallContext* context, const Request* request, Handle handle) {
  const absl::StatusOr<Visitor> visitor = gate.Admit(context, *request);
  UnaryReactor* reactor = context->DefaultReactor();
  if (visitor.ok()) {
    const Gate::Meter meter(gate, *context);
    reactor->Finish(ToGrpcStatus(handle(*visitor)));
  } else {
    reactor->Finish(ToGrpcStatus(visitor.status()));
  }
  return reactor;
}

// The same with `begin(visitor, call)`, which either returns an error or sees to the answer.
template <typename Request, typename Begin>
UnaryReactor* AnswerLater(Gate& gate, CallContext* context, const Request* request, Begin begin) {
  const absl::StatusOr<Visitor> visitor = gate.Admit(context, *request);
  const std::shared_ptr<UnaryCall> call = UnaryCall::Create(gate);
  absl::Status status = visitor.status();
  if (status.ok()) {
    const Gate::Meter meter(gate, *context);
    status = begin(*visitor, call);
  }
  if (!status.ok()) call->Answer(status, [] {});
  return call.get();
}

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_UNARY_CALL_H_
