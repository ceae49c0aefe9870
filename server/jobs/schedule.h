#ifndef DEVBROKER_SERVER_JOBS_SCHEDULE_H_
#define DEVBROKER_SERVER_JOBS_SCHEDULE_H_

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "backends/hal/queue.h"
#include "server/jobs/buffer.h"
#include "server/jobs/context.h"
#include "server/jobs/task.h"

namespace devbroker::server {

// What a task does with a buffer.
struct BufferUse {
  std::weak_ptr<Buffer> buffer;      // Empty if it uses none. The task keeps it alive.
  const Context* context = nullptr;  // Null for a download, which reads it where it is.
  hal::Range elements;
  bool writes = false;
};

// Starts one partition's tasks. Those of a queue run in order, and queues run side by side; but as
// in SYCL, a task waits for earlier ones on any queue if the order could show in its buffer. For
// the jobs' strand alone.
class Schedule {
 public:
  // Aborts the task if its queue is full. The schedule must outlive it.
  void Add(const std::shared_ptr<Task>& task, const Context& context, uint32_t member,
           BufferUse use);

  // Aborts every task, and returns them, since those in the middle of a step end later.
  std::vector<std::shared_ptr<Task>> AbortAll(const absl::Status& cause);

  // Frees the buffer's spare allocations now, unless that falls to a task that uses it.
  void Tidy(Buffer& buffer) const;

 private:
  using QueueKey = std::pair<const Context*, uint32_t>;
  struct Entry {
    std::shared_ptr<Task> task;
    BufferUse use;
    const Buffer* buffer = nullptr;  // Its key in `users_`, even once the buffer is gone.
    std::list<Entry*>::iterator among_users;
    std::set<QueueKey> held_up;  // The queues whose first task waits for this one.
  };

  void Remove(QueueKey key, std::list<Entry>::iterator place);
  void StartFirstIfClear(QueueKey key);

  // No list is empty, and each is in the order of arrival.
  std::map<QueueKey, std::list<Entry>> queues_;
  std::map<const Buffer*, std::list<Entry*>> users_;
  bool aborting_ = false;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_SCHEDULE_H_
