#ifndef DEVBROKER_BACKENDS_HOST_SERVED_CONTEXT_H_
#define DEVBROKER_BACKENDS_HOST_SERVED_CONTEXT_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "backends/hal/context.h"
#include "backends/host/memory_pool.h"
#include "backends/host/segment_table.h"
#include "backends/host/wire.h"
#include "base/mutex.h"
#include "base/worker.h"

namespace devbroker::host {

// A context with its buffers, and a thread for each member's queue. Thread-safe.
class ServedContext {
 public:
  using Respond = std::function<void(absl::StatusOr<wire::Reply>)>;

  ServedContext(std::unique_ptr<hal::Context> context, size_t members, bool linger,
                const SegmentTable& segments);
  // Clears all of the context's memory and frees it. The queues must be idle.
  ~ServedContext();

  // Runs a copy or a job on its member's thread, and responds from there.
  void Enqueue(wire::Request request, Respond respond);

  // The buffer must be idle.
  void FreeBuffer(uint64_t id);

 private:
  struct Member {
    explicit Member(bool linger) : thread(linger) {}

    std::unique_ptr<hal::Queue> queue;  // Made at first use; touched only by `thread`.
    Worker thread;
  };

  absl::StatusOr<wire::Reply> Execute(const wire::Request& request);
  absl::Status WriteBuffer(const wire::Copy& copy, hal::Queue& queue);
  absl::Status ReadBuffer(const wire::Copy& copy, hal::Queue& queue);
  absl::StatusOr<wire::NonzeroDone> Nonzero(const wire::Nonzero& request, hal::Queue& queue);

  absl::StatusOr<hal::Queue*> QueueOf(size_t member);
  absl::StatusOr<hal::Address> FindBuffer(uint64_t id, uint64_t offset, uint64_t bytes);
  void KeepBuffer(uint64_t id, MemoryPool::Block block);

  const SegmentTable& segments_;
  const std::unique_ptr<hal::Context> context_;
  MemoryPool pool_;
  Mutex mutex_;
  std::map<uint64_t, MemoryPool::Block> buffers_ ABSL_GUARDED_BY(mutex_);
  std::deque<Member> members_;
};

}  // namespace devbroker::host

#endif  // DEVBROKER_BACKENDS_HOST_SERVED_CONTEXT_H_
