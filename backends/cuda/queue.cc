#include "backends/cuda/queue.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "backends/cuda/errors.h"
#include "backends/cuda/staging.h"
#include "backends/cuda/stopwatch.h"
#include "backends/kernels/add_scalar_launch.h"
#include "backends/kernels/nonzero_launch.h"
#include "base/status_macros.h"

namespace devbroker::cuda {
namespace {

CUdeviceptr Resolve(hal::Address address) {
  return Allocator::StartOf(*address.buffer) + address.offset;
}

kernels::DeviceMarks Resolve(hal::Marks marks) {
  return {Allocator::StartOf(*marks.buffer), marks.elements};
}

class Queue final : public hal::Queue {
 public:
  Queue(Gpu& gpu, Stream stream, PinnedPool::Block counter, CUdeviceptr counter_on_device)
      : gpu_(gpu),
        stream_(std::move(stream)),
        counter_(std::move(counter)),
        counter_on_device_(counter_on_device),
        staging_(gpu.staging_blocks, stream_.get()),
        stopwatch_(stream_.get()) {}

  ~Queue() override {
    // Work in flight may still use the page-locked blocks, which another queue gets next.
    gpu_.primary->Activate().IgnoreError();
    Wait().IgnoreError();
  }

  absl::Status Write(std::span<const std::byte> from, hal::Address to) override {
    RETURN_IF_ERROR(gpu_.primary->Activate());
    return staging_.Write(from, Resolve(to));
  }

  absl::Status Read(hal::Address from, std::span<std::byte> to) override {
    RETURN_IF_ERROR(gpu_.primary->Activate());
    return staging_.Read(Resolve(from), to);
  }

  absl::Status Clear(hal::Buffer& buffer) override {
    RETURN_IF_ERROR(gpu_.primary->Activate());
    return Check(cuMemsetD8Async(Allocator::StartOf(buffer), 0, buffer.size(), stream_.get()),
                 "clear a buffer");
  }

  absl::Status AddScalar(hal::Address first, uint64_t elements, int32_t value) override {
    RETURN_IF_ERROR(gpu_.primary->Activate());
    return Run(kernels::PlanAddScalar(Resolve(first), elements, value));
  }

  absl::Status MarkNonzero(hal::Address input, hal::ElementTest test, hal::Range piece,
                           hal::Marks marks) override {
    RETURN_IF_ERROR(gpu_.primary->Activate());
    scanned_.reset();
    const kernels::DeviceMarks target = Resolve(marks);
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
    RETURN_IF_ERROR(gpu_.primary->Activate());
    if (std::exchange(scanned_, std::nullopt) != Resolve(marks)) {
      RETURN_IF_ERROR(Run(kernels::PlanScan(Resolve(marks), counter_on_device_)));
    }
    RETURN_IF_ERROR(Wait());
    uint64_t count = 0;
    std::memcpy(&count, counter_.get(), sizeof(count));
    return count;
  }

  absl::Status WriteCoordinates(hal::Marks marks, const hal::Shape& shape, uint64_t origin,
                                hal::Range hits, hal::Address output) override {
    RETURN_IF_ERROR(gpu_.primary->Activate());
    return Run(kernels::PlanWrite(Resolve(marks), shape, origin, hits, Resolve(output)));
  }

  absl::StatusOr<absl::Duration> Finish() override {
    RETURN_IF_ERROR(gpu_.primary->Activate());
    // First, so that the earlier laps are read while the last one runs.
    absl::StatusOr<absl::Duration> time = stopwatch_.Take();
    RETURN_IF_ERROR(Wait());
    return time;
  }

 private:
  // Launches kernels in order, as one lap of the stopwatch.
  absl::Status Run(const auto&... launches) {
    absl::Status status = stopwatch_.Start();
    ((status = status.ok() ? gpu_.kernels.Launch(launches, stream_.get()) : status), ...);
    return status.ok() ? stopwatch_.Stop() : status;
  }

  absl::Status Wait() { return Check(cuStreamSynchronize(stream_.get()), "finish a queue's work"); }

  Gpu& gpu_;
  const Stream stream_;
  // The scan writes its total straight to host memory, so reading it takes no copy.
  const PinnedPool::Block counter_;
  const CUdeviceptr counter_on_device_;
  std::optional<kernels::DeviceMarks> scanned_;  // Whose total is on its way to `counter_`.
  Staging staging_;
  Stopwatch stopwatch_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<hal::Queue>> MakeQueue(Gpu& gpu, Stream stream) {
  ASSIGN_OR_RETURN(PinnedPool::Block counter, gpu.counters.Borrow());
  CUdeviceptr counter_on_device = 0;
  RETURN_IF_ERROR(Check(cuMemHostGetDevicePointer(&counter_on_device, counter.get(), 0),
                        "map host memory into the device"));
  return std::make_unique<Queue>(gpu, std::move(stream), std::move(counter), counter_on_device);
}

}  // namespace devbroker::cuda
