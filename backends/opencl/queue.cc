#include "backends/opencl/queue.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "backends/cl_kernels/launch.h"
#include "backends/gpu/staging.h"
#include "backends/opencl/stopwatch.h"
#include "backends/opencl/stream.h"
#include "base/status_macros.h"

namespace devbroker::opencl {
namespace {

class Queue final : public hal::Queue {
 public:
  Queue(Domain& domain, std::vector<QueueHandle> queues, Kernels kernels)
      : is_host_(domain.traits().is_host),
        max_groups_(domain.traits().max_groups.value_or(UINT32_MAX)),
        stream_(std::move(queues), std::move(kernels)),
        staging_(domain.staging_blocks(), stream_) {}

  // Work in flight may still use the page-locked blocks, which another queue gets next.
  ~Queue() override { stream_.Wait().IgnoreError(); }

  absl::Status Write(std::span<const std::byte> from, hal::Address to) override {
    if (from.empty()) return absl::OkStatus();  // OpenCL 1.2 refuses an empty copy.
    return is_host_ ? WaitAfter(stream_.CopyToDevice(from, to)) : staging_.Write(from, to);
  }

  absl::Status Read(hal::Address from, std::span<std::byte> to) override {
    if (to.empty()) return absl::OkStatus();
    return WaitAfter(is_host_ ? stream_.CopyFromDevice(from, to) : staging_.Read(from, to));
  }

  // NVIDIA's clEnqueueFillBuffer faults 16 GiB into a buffer, so this is a kernel.
  absl::Status Clear(hal::Buffer& buffer) override {
    for (const auto& round : cl_kernels::PartsOf(cl_kernels::PlanClear(buffer), max_groups_)) {
      RETURN_IF_ERROR(stream_.LaunchUntimed(round));
    }
    return absl::OkStatus();
  }

  absl::Status AddScalar(hal::Address first, uint64_t elements, int32_t value) override {
    return Run(cl_kernels::PlanAddScalar(first, elements, value));
  }

  absl::Status MarkNonzero(hal::Address input, hal::ElementTest test, hal::Range piece,
                           hal::Marks marks) override {
    return Run(cl_kernels::PlanMark(input, test, piece, marks));
  }

  absl::StatusOr<uint64_t> CountMarks(hal::Marks marks) override {
    RETURN_IF_ERROR(Run(cl_kernels::PlanScan(marks)));
    uint64_t count = 0;
    RETURN_IF_ERROR(Read(cl_kernels::TotalOf(marks), std::as_writable_bytes(std::span(&count, 1))));
    return count;
  }

  absl::Status WriteCoordinates(hal::Marks marks, const hal::Shape& shape, uint64_t origin,
                                hal::Range hits, hal::Address output) override {
    for (const auto& launch : cl_kernels::PlanWrite(marks, shape, origin, hits, output)) {
      RETURN_IF_ERROR(Run(launch));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<absl::Duration> Finish() override {
    const absl::Status waited = stream_.Wait();
    absl::StatusOr<absl::Duration> time = stopwatch_.Take();
    RETURN_IF_ERROR(waited);
    return time;
  }

 private:
  absl::Status Run(const cl_kernels::Launch& launch) {
    for (const auto& round : cl_kernels::PartsOf(launch, max_groups_)) {
      ASSIGN_OR_RETURN(std::vector<EventHandle> parts, stream_.Launch(round));
      RETURN_IF_ERROR(stopwatch_.Add(std::move(parts)));
    }
    return absl::OkStatus();
  }

  // Waits even after a failure, since a copy may be using the caller's memory. Data that follows a
  // failed kernel is an error too.
  absl::Status WaitAfter(absl::Status status) {
    status.Update(stream_.Wait());
    status.Update(stopwatch_.Collect());
    return status;
  }

  const bool is_host_;
  const uint32_t max_groups_;
  Stream stream_;
  gpu::Staging staging_;
  Stopwatch stopwatch_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<hal::Queue>> MakeQueue(Domain& domain,
                                                      const std::vector<cl_device_id>& devices) {
  std::vector<QueueHandle> queues;
  for (cl_device_id device : devices) {
    ASSIGN_OR_RETURN(queues.emplace_back(), domain.CreateQueue(device));
  }
  ASSIGN_OR_RETURN(Kernels kernels, domain.program().CreateKernels());
  return std::make_unique<Queue>(domain, std::move(queues), std::move(kernels));
}

}  // namespace devbroker::opencl
