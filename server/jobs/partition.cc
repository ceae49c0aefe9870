#include "server/jobs/partition.h"

#include <utility>
#include <vector>

#include "base/error.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxQueuedTasks = 4096;

}  // namespace

Partition::Partition(Lessor& lessor, Strand& strand, std::string lease_id, const Device& device,
                     const Resources& resources)
    : lessor_(lessor),
      strand_(strand),
      lease_id_(std::move(lease_id)),
      budget_(resources.memory),
      context_(device, resources.units) {}

void Partition::Enqueue(const std::shared_ptr<Task>& task) {
  if (queue_.size() >= kMaxQueuedTasks) {
    return task->Abort(Error(reason::kLimitExceeded, "a queue can hold at most ", kMaxQueuedTasks,
                             " jobs; synchronize, then go on"));
  }
  task->OnEnd([this, place = queue_.insert(queue_.end(), task)] {
    queue_.erase(place);
    if (!queue_.empty()) queue_.front()->Start();
  });
  queue_.front()->Start();
}

void Partition::Close(const absl::Status& cause, std::function<void()> closed) {
  // Last first, so that no task starts because the one before it has ended.
  const std::vector<std::shared_ptr<Task>> tasks(queue_.rbegin(), queue_.rend());
  for (const std::shared_ptr<Task>& task : tasks) task->Abort(cause);
  WhenAllEnd(tasks, [this, closed = std::move(closed)] { context_.Close(closed); });
}

void Partition::Enter(Callback<Claim> claimed) {
  lessor_.ConfirmActive(
      lease_id_, strand_.Wrap([this, claimed = std::move(claimed)](const absl::Status& active) {
        if (!active.ok()) return claimed(active);
        claimed(Claim{&context_, {.memory_limit = budget_.total()}});
      }));
}

}  // namespace devbroker::server
