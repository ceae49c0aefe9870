#ifndef DEVBROKER_SERVER_JOBS_PARTITION_H_
#define DEVBROKER_SERVER_JOBS_PARTITION_H_

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "base/strand.h"
#include "server/jobs/budget.h"
#include "server/jobs/site.h"
#include "server/jobs/task.h"
#include "server/leases/lessor.h"

namespace devbroker::server {

// A leased partition at work: its budget, its default context and that context's in-order queue.
// For the jobs' strand alone, but for device() and budget().
class Partition final : public Site {
 public:
  Partition(Lessor& lessor, Strand& strand, std::string lease_id, const Device& device,
            const Resources& resources);

  const Device& device() const { return context_.device(); }
  Budget& budget() { return budget_; }

  // Starts the task when all earlier ones have ended, or aborts it if the queue is full.
  void Enqueue(const std::shared_ptr<Task>& task);

  // Aborts every task, then closes the context, then calls `closed` on any thread.
  void Close(const absl::Status& cause, std::function<void()> closed);

  // Fails unless the lease is still active.
  void Enter(Callback<Claim> claimed) override;

 private:
  Lessor& lessor_;
  Strand& strand_;
  const std::string lease_id_;
  Budget budget_;
  Context context_;
  std::list<std::shared_ptr<Task>> queue_;  // The first has been started. Each keeps this alive.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_PARTITION_H_
