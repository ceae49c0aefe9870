#include "server/jobs/schedule.h"

#include "base/error.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxQueuedTasks = 4096;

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
  const Buffer* const buffer = use.buffer.lock().get();
  const auto place = queue.insert(queue.end(), {task, std::move(use), buffer});
  if (buffer != nullptr) place->among_users = users_[buffer].insert(users_[buffer].end(), &*place);
  if (queue.size() == 1) StartFirstIfClear(key);
  task->OnEnd([this, key, place] { Remove(key, place); });
}

std::vector<std::shared_ptr<Task>> Schedule::AbortAll(const absl::Status& cause) {
  std::vector<std::shared_ptr<Task>> tasks;
  for (const auto& [key, queue] : queues_) {
    for (const Entry& entry : queue) tasks.push_back(entry.task);
  }
  aborting_ = true;  // No task starts because one before it has ended.
  for (const std::shared_ptr<Task>& task : tasks) task->Abort(cause);
  aborting_ = false;
  return tasks;
}

void Schedule::Tidy(Buffer& buffer) const {
  if (!users_.contains(&buffer)) buffer.FreeSpareAllocations();
}

void Schedule::Remove(QueueKey key, std::list<Entry>::iterator place) {
  if (const auto users = users_.find(place->buffer); users != users_.end()) {
    users->second.erase(place->among_users);
    if (users->second.empty()) users_.erase(users);
  }
  if (const std::shared_ptr<Buffer> buffer = place->use.buffer.lock()) Tidy(*buffer);

  const auto queue = queues_.find(key);
  const bool was_first = place == queue->second.begin();
  const std::set<QueueKey> held_up = std::move(place->held_up);
  queue->second.erase(place);
  if (queue->second.empty()) queues_.erase(queue);
  if (was_first) StartFirstIfClear(key);
  for (const QueueKey& other : held_up) StartFirstIfClear(other);
}

void Schedule::StartFirstIfClear(QueueKey key) {
  const auto queue = queues_.find(key);
  if (aborting_ || queue == queues_.end() || queue->second.front().task->started()) return;
  const Entry& first = queue->second.front();
  if (const std::shared_ptr<Buffer> buffer = first.use.buffer.lock()) {
    // The latest of those that it must follow is likely the last to end.
    const auto oldest = users_.at(first.buffer).begin();
    for (auto it = first.among_users; it != oldest;) {
      Entry& earlier = **--it;
      if (!MustFollow(first.use, earlier.use, *buffer)) continue;
      earlier.held_up.insert(key);
      return;
    }
  }
  first.task->Start();
}

}  // namespace devbroker::server
