#ifndef DEVBROKER_BACKENDS_HOST_SERVED_CONTEXT_H_
#define DEVBROKER_BACKENDS_HOST_SERVED_CONTEXT_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "backends/hal/context.h"
#include "backends/host/memory_pool.h"
#include "backends/host/nonzero.h"
#include "backends/host/segment_table.h"
#include "backends/host/traced_queue.h"
#include "backends/host/wire.h"
#include "base/mutex.h"
#include "base/worker.h"

namespace devbroker::host {

// A context with its buffers, and a thread for each member's queue. Thread-safe.
class ServedContext {
 public:
  using Respond = std::function<void(wire::Reply)>;

  ServedContext(std::unique_ptr<hal::Context> context, size_t members, bool linger,
                const SegmentTable& segments, std::shared_ptr<BudgetGroup> group);
  // Clears all of the context's memory and frees it. The queues must be idle.
  ~ServedContext();

  const std::shared_ptr<BudgetGroup>& group() const { return pool_.group(); }

  // Runs a copy or a job on its member's thread, and responds from there.
  void Enqueue(wire::Request request, Respond respond);

  // The buffer must be idle.
  void FreeBuffer(uint64_t id);

  // Starts to give back the idle memory that the context may not keep in a shared group.
  void ShedSurplus();

 private:
  struct Member {
    explicit Member(bool linger) : thread(linger) {}

    std::unique_ptr<hal::Queue> queue;  // Made at first use; touched only by `thread`.
    Forecast forecast;                  // Likewise.
    Worker thread;
  };

  absl::Status Execute(const wire::Request& request, wire::Reply& reply);
  absl::Status Perform(const wire::Request& request, TracedQueue& queue, wire::Reply& reply);
  absl::Status WriteBuffer(const wire::Copy& copy, TracedQueue& queue);
  absl::Status ReadBuffer(const wire::Copy& copy, hal::Queue& queue);
  absl::StatusOr<wire::NonzeroDone> Nonzero(const wire::Nonzero& request, TracedQueue& queue,
                                            Forecast& forecast);
  absl::StatusOr<wire::AddScalarDone> AddScalar(const wire::AddScalar& request, hal::Queue& queue);

  // Trims the pool on `member`'s thread, with a queue on the first member's units.
  void PostTrim(Member& member, uint64_t keep_bytes);

  bool HasBuffer(uint64_t id);
  absl::StatusOr<hal::Address> FindBuffer(uint64_t id, uint64_t offset, uint64_t bytes);
  void KeepBuffer(uint64_t id, MemoryPool::Block block);

  const SegmentTable& segments_;
  const std::unique_ptr<hal::Context> context_;
  MemoryPool pool_;
  Mutex mutex_;
  std::map<uint64_t, MemoryPool::Block> buffers_ ABSL_GUARDED_BY(mutex_);
  std::deque<Member> members_;
  // Trims outside requests, since a member's own thread may be busy, or waiting for that memory.
  std::optional<Member> cleaner_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::host

#endif  // DEVBROKER_BACKENDS_HOST_SERVED_CONTEXT_H_
