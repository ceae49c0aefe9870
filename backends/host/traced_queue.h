#ifndef DEVBROKER_BACKENDS_HOST_TRACED_QUEUE_H_
#define DEVBROKER_BACKENDS_HOST_TRACED_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/hal/queue.h"
#include "backends/host/wire.h"

namespace devbroker::host {

// Passes one request's calls on to a queue, and lists them in its reply. Clearing is housekeeping,
// and is not listed.
class TracedQueue final : public hal::Queue {
 public:
  TracedQueue(hal::Queue& queue, wire::Reply& reply) : queue_(queue), reply_(reply) {}

  hal::Queue& untraced() const { return queue_; }

  // Lists a call, or folds it into the first that is like it.
  void Record(wire::Call::Kind kind, uint64_t bytes = 0, const char* kernel = "");

  absl::Status Write(std::span<const std::byte> from, hal::Address to) override;
  absl::Status Read(hal::Address from, std::span<std::byte> to) override;
  absl::Status Clear(hal::Buffer& buffer) override { return queue_.Clear(buffer); }
  absl::Status AddScalar(hal::Address first, uint64_t elements, int32_t value) override;
  absl::Status MarkNonzero(hal::Address input, hal::ElementTest test, hal::Range piece,
                           hal::Marks marks) override;
  absl::StatusOr<uint64_t> CountMarks(hal::Marks marks) override;
  absl::Status WriteCoordinates(hal::Marks marks, const hal::Shape& shape, uint64_t origin,
                                hal::Range hits, hal::Address output) override;
  bool WritesAhead() const override { return queue_.WritesAhead(); }
  absl::StatusOr<absl::Duration> Finish() override;

 private:
  hal::Queue& queue_;
  wire::Reply& reply_;
};

}  // namespace devbroker::host

#endif  // DEVBROKER_BACKENDS_HOST_TRACED_QUEUE_H_
