#ifndef DEVBROKER_SERVER_JOBS_QUEUE_H_
#define DEVBROKER_SERVER_JOBS_QUEUE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "server/jobs/partition.h"
#include "server/jobs/site.h"

namespace devbroker::server {

// The in-order queue of one member of a lease's context. It keeps the context alive, and the
// lease from being idle.
class Queue final : public Site {
 public:
  Queue(std::shared_ptr<Partition> partition, std::shared_ptr<Context> context, uint32_t member,
        Activity::Use use)
      : partition_(std::move(partition)),
        context_(std::move(context)),
        member_(member),
        use_(std::move(use)) {}

  Partition& partition() const { return *partition_; }
  const Context& context() const { return *context_; }

  QueueName name() const {
    const ContextInfo& info = context_->info();
    return {partition_->lease_id(), info.partition, info.id, info.members[member_].sub_device_id};
  }

  // For the jobs' strand. The task starts when its turn has come.
  void Enqueue(const std::shared_ptr<Task>& task, BufferUse use) const {
    partition_->schedule().Add(task, *context_, member_, std::move(use));
  }

  void Enter(Callback<Claim> claimed) override {
    partition_->Enter(context_, member_, std::move(claimed));
  }

 private:
  std::shared_ptr<Partition> partition_;
  std::shared_ptr<Context> context_;
  uint32_t member_;
  Activity::Use use_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_QUEUE_H_
