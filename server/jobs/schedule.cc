#include "server/jobs/schedule.h"

#include <algorithm>

#include "base/error.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxQueuedTasks = 4096;

bool Concerns(const BufferUse& use, const std::shared_ptr<Buffer>& buffer) {
  return !use.buffer.owner_before(buffer) && !buffer.owner_before(use.buffer);
}

bool Overlap(hal::Range a, hal::Range b) {
  return a.first < b.first + b.count && b.first < a.first + a.count;
}

bool MustFollow(const BufferUse& later, const BufferUse& earlier, const Buffer& buffer) {
  // A buffer moves only while nothing else is using it.
  if (later.context == nullptr || later.context != earlier.context) return true;
  if (!buffer.CurrentIn(*later.context)) return true;
  return (later.writes || earlier.writes) && Overlap(later.elements, earlier.elements);
}

}  // namespace

void Schedule::Add(const std::shared_ptr<Task>& task, const Context& context, uint32_t member,
                   BufferUse use) {
  const QueueKey key{&context, member};
  std::list<Entry>& queue = queues_[key];
  if (queue.size() >= kMaxQueuedTasks) {
    return task->Abort(Error(reason::kLimitExceeded, "a queue can hold at most ", kMaxQueuedTasks,
                             " jobs; synchronize, then go on"));
  }
  const auto place = queue.insert(queue.end(), {task, ++last_number_, std::move(use)});
  if (queue.size() == 1) StartIfClear(*place);
  task->OnEnd([this, key, place] { Remove(key, place); });
}

std::vector<std::shared_ptr<Task>> Schedule::AbortAll(const absl::Status& cause) {
  // Last first, so that no task starts because one before it has ended.
  std::map<uint64_t, std::shared_ptr<Task>, std::greater<>> by_number;
  for (const auto& [key, queue] : queues_) {
    for (const Entry& entry : queue) by_number[entry.number] = entry.task;
  }
  std::vector<std::shared_ptr<Task>> tasks;
  tasks.reserve(by_number.size());
  for (const auto& [number, task] : by_number) tasks.emplace_back(task)->Abort(cause);
  return tasks;
}

void Schedule::Tidy(const std::shared_ptr<Buffer>& buffer) const {
  if (!buffer->HasSpareAllocation()) return;
  const auto uses_it = [&](const Entry& entry) { return Concerns(entry.use, buffer); };
  for (const auto& [key, queue] : queues_) {
    if (std::ranges::any_of(queue, uses_it)) return;
  }
  buffer->FreeSpareAllocations();
}

void Schedule::Remove(QueueKey key, std::list<Entry>::iterator place) {
  const std::shared_ptr<Buffer> buffer = place->use.buffer.lock();
  const auto queue = queues_.find(key);
  queue->second.erase(place);
  if (queue->second.empty()) queues_.erase(queue);
  if (buffer != nullptr) Tidy(buffer);
  // Starting a task never ends it within the call, so the map stays as it is.
  for (const auto& [other_key, other] : queues_) StartIfClear(other.front());
}

void Schedule::StartIfClear(const Entry& first) const {
  if (first.task->started()) return;
  if (const std::shared_ptr<Buffer> buffer = first.use.buffer.lock()) {
    for (const auto& [key, queue] : queues_) {
      for (auto it = queue.begin(); it != queue.end() && it->number < first.number; ++it) {
        if (Concerns(it->use, buffer) && MustFollow(first.use, it->use, *buffer)) return;
      }
    }
  }
  first.task->Start();
}

}  // namespace devbroker::server
