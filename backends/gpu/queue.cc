#include "backends/gpu/queue.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "backends/gpu/buffer.h"
#include "backends/gpu/stopwatch.h"
#include "backends/kernels/add_scalar_launch.h"
#include "backends/kernels/nonzero_launch.h"
#include "base/status_macros.h"

namespace devbroker::gpu {
namespace {

kernels::DeviceMarks Locate(hal::Marks marks) { return {Resolve({marks.buffer}), marks.elements}; }

class Queue final : public hal::Queue {
 public:
  Queue(std::unique_ptr<KernelStream> stream, PinnedPool& staging_blocks, PinnedPool::Block counter,
        kernels::DevicePointer counter_on_device)
      : stream_(std::move(stream)),
        counter_(std::move(counter)),
        counter_on_device_(counter_on_device),
        staging_(staging_blocks, *stream_),
        stopwatch_(*stream_) {}

  ~Queue() override {
    // Work in flight may still use the page-locked blocks, which another queue gets next.
    stream_->Activate().IgnoreError();
    stream_->Wait().IgnoreError();
  }

  absl::Status Write(std::span<const std::byte> from, hal::Address to) override {
    RETURN_IF_ERROR(stream_->Activate());
    return staging_.Write(from, to);
  }

  absl::Status Read(hal::Address from, std::span<std::byte> to) override {
    RETURN_IF_ERROR(stream_->Activate());
    return staging_.Read(from, to);
  }

  absl::Status Clear(hal::Buffer& buffer) override {
    RETURN_IF_ERROR(stream_->Activate());
    return stream_->Clear(Resolve({&buffer}), buffer.size());
  }

  absl::Status AddScalar(hal::Address first, uint64_t elements, int32_t value) override {
    RETURN_IF_ERROR(stream_->Activate());
    return Run(kernels::PlanAddScalar(Resolve(first), elements, value));
  }

  absl::Status MarkNonzero(hal::Address input, hal::ElementTest test, hal::Range piece,
                           hal::Marks marks) override {
    RETURN_IF_ERROR(stream_->Activate());
    scanned_.reset();
    const kernels::DeviceMarks target = Locate(marks);
    const auto mark = kernels::PlanMark(Resolve(input), test, piece, target, counter_on_device_);
    if (piece.count < marks.elements) return Run(mark);
    // No other piece can follow, so the scan goes with this one and saves a pair of events.
    RETURN_IF_ERROR(kernels::NeedsScan(target)
                        ? Run(mark, kernels::PlanScan(target, counter_on_device_))
                        : Run(mark));
    scanned_ = target;
    return absl::OkStatus();
  }

  absl::StatusOr<uint64_t> CountMarks(hal::Marks marks) override {
    RETURN_IF_ERROR(stream_->Activate());
    if (std::exchange(scanned_, std::nullopt) != Locate(marks)) {
      RETURN_IF_ERROR(Run(kernels::PlanScan(Locate(marks), counter_on_device_)));
    }
    RETURN_IF_ERROR(stream_->Wait());
    uint64_t count = 0;
    std::memcpy(&count, counter_.get(), sizeof(count));
    return count;
  }

  absl::Status WriteCoordinates(hal::Marks marks, const hal::Shape& shape, uint64_t origin,
                                hal::Range hits, hal::Address output) override {
    RETURN_IF_ERROR(stream_->Activate());
    return Run(kernels::PlanWrite(Locate(marks), shape, origin, hits, Resolve(output)));
  }

  bool WritesAhead() const override { return true; }

  absl::StatusOr<absl::Duration> Finish() override {
    RETURN_IF_ERROR(stream_->Activate());
    // First, so that the earlier laps are read while the last one runs.
    absl::StatusOr<absl::Duration> time = stopwatch_.Take();
    RETURN_IF_ERROR(stream_->Wait());
    return time;
  }

 private:
  // Launches kernels in order, as one lap of the stopwatch.
  absl::Status Run(const auto&... launches) {
    absl::Status status = stopwatch_.Start();
    ((status = status.ok() ? Launch(launches) : status), ...);
    return status.ok() ? stopwatch_.Stop() : status;
  }

  absl::Status Launch(auto launch) {
    return stream_->Launch(launch.kernel, launch.blocks, launch.threads,
                           std::as_writable_bytes(std::span(&launch.arguments, 1)));
  }

  const std::unique_ptr<KernelStream> stream_;
  // The scan writes its total straight to host memory, so reading it takes no copy.
  const PinnedPool::Block counter_;
  const kernels::DevicePointer counter_on_device_;
  std::optional<kernels::DeviceMarks> scanned_;  // Whose total is on its way to `counter_`.
  Staging staging_;
  Stopwatch stopwatch_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<hal::Queue>> MakeQueue(std::unique_ptr<KernelStream> stream,
                                                      QueueMemory& memory) {
  ASSIGN_OR_RETURN(PinnedPool::Block counter, memory.counters.Borrow());
  ASSIGN_OR_RETURN(const kernels::DevicePointer counter_on_device, stream->Map(counter.get()));
  return std::make_unique<Queue>(std::move(stream), memory.staging_blocks, std::move(counter),
                                 counter_on_device);
}

}  // namespace devbroker::gpu
