#ifndef DEVBROKER_SERVER_JOBS_SITE_H_
#define DEVBROKER_SERVER_JOBS_SITE_H_

#include <cstdint>

#include "base/callback.h"
#include "server/drivers/context_proxy.h"
#include "server/jobs/context.h"

namespace devbroker::server {

// The right to compute, for one step of a task.
struct Claim {
  Context* context = nullptr;
  CallOptions options;
  uint64_t decision_id = 0;  // Set if a decision was made for this claim.
};

// Where a task runs: a lease's partition, or units that it borrows. For the jobs' strand alone.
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
