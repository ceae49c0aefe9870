#ifndef DEVBROKER_SERVER_JOBS_SITE_H_
#define DEVBROKER_SERVER_JOBS_SITE_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "base/callback.h"
#include "server/drivers/context_proxy.h"
#include "server/jobs/budget.h"
#include "server/jobs/context.h"

namespace devbroker::server {

// The right to compute, for one step of a task.
struct Claim {
  std::shared_ptr<Context> context;
  CallOptions options;
  Budget* budget = nullptr;  // Null for borrowed units, which keep no buffer.
  uint64_t sharers = 1;      // How many queues could be working within that budget at once.
  uint64_t decision_id = 0;  // Set if a decision was made for this claim.

  // The memory that the step can count on, whatever runs beside it.
  uint64_t WorkingMemory() const {
    return budget != nullptr ? budget->free() / sharers : options.memory_limit;
  }

  // `options`, for a call that the trace should show as made for `purpose`.
  CallOptions For(CallPurpose purpose) const {
    CallOptions traced = options;
    traced.observer = context->Observer(options.member, std::move(purpose));
    return traced;
  }

  // The same, on the queue of another of the partition's contexts.
  Claim Elsewhere(std::shared_ptr<Context> other, uint32_t member) const {
    Claim moved = *this;
    moved.context = std::move(other);
    moved.options.member = member;
    return moved;
  }
};

// Where a task runs: a lease's queue, or units that it borrows. For the jobs' strand alone.
class Site {
 public:
  virtual ~Site() = default;

  // Claims the site for a step. Calls `claimed` on the strand, never inside this call.
  virtual void Enter(Callback<Claim> claimed) = 0;
  // Makes an Enter() fail now, if it is waiting for other jobs.
  virtual void Withdraw() {}
  // The task is between steps, and waits for its reader.
  virtual void Pause() {}
  // The task has ended, perhaps without having entered. No call to the driver is in flight.
  virtual void Leave() {}
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_SITE_H_
