#include "backends/opencl/stream.h"

#include <algorithm>
#include <cstdint>

#include "backends/opencl/buffer.h"
#include "backends/opencl/errors.h"
#include "backends/opencl/stopwatch.h"
#include "base/status_macros.h"

namespace devbroker::opencl {
namespace {

constexpr size_t kMaxUnchecked = 256;

// Work need not start until its queue is flushed, and no other queue may wait for it until then.
absl::Status Flush(cl_command_queue queue) {
  return Check(clFlush(queue), "submit work", Stage::kRunning);
}

// An event that follows the queue's work so far.
absl::StatusOr<EventHandle> MarkEndOf(cl_command_queue queue) {
  cl_event event = nullptr;
  RETURN_IF_ERROR(Check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event), "queue a marker",
                        Stage::kRunning));
  EventHandle marker(event);
  RETURN_IF_ERROR(Flush(queue));
  return marker;
}

class Marker final : public gpu::Event {
 public:
  explicit Marker(cl_command_queue queue) : queue_(queue) {}

  absl::Status Record() override {
    ASSIGN_OR_RETURN(event_, MarkEndOf(queue_));
    return absl::OkStatus();
  }

  absl::Status Wait() override { return event_ ? Await(event_.get()) : absl::OkStatus(); }

  absl::StatusOr<absl::Duration> Since(const Event& start) const override {
    return TimeBetween(static_cast<const Marker&>(start).event_.get(), event_.get());
  }

 private:
  cl_command_queue queue_;
  EventHandle event_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<gpu::Event>> Stream::CreateEvent(gpu::Timing /*timing*/) {
  return std::make_unique<Marker>(lead());
}

absl::Status Stream::CopyToDevice(std::span<const std::byte> from, hal::Address to) {
  cl_event event = nullptr;
  const cl_int result = clEnqueueWriteBuffer(lead(), MemoryOf(*to.buffer), CL_FALSE, to.offset,
                                             from.size(), from.data(), 0, nullptr, &event);
  RETURN_IF_ERROR(Check(result, "copy to the device", Stage::kRunning));
  return Track(EventHandle(event));
}

absl::Status Stream::CopyFromDevice(hal::Address from, std::span<std::byte> to) {
  cl_event event = nullptr;
  const cl_int result = clEnqueueReadBuffer(lead(), MemoryOf(*from.buffer), CL_FALSE, from.offset,
                                            to.size(), to.data(), 0, nullptr, &event);
  RETURN_IF_ERROR(Check(result, "copy from the device", Stage::kRunning));
  return Track(EventHandle(event));
}

absl::Status Stream::LaunchUntimed(const cl_kernels::Launch& launch) {
  ASSIGN_OR_RETURN(std::vector<EventHandle> parts, Launch(launch));
  for (EventHandle& part : parts) RETURN_IF_ERROR(Track(std::move(part)));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<EventHandle>> Stream::Launch(const cl_kernels::Launch& launch) {
  const uint32_t parts = std::min<size_t>(launch.groups, queues_.size());
  EventHandle start;
  std::vector<cl_event> after;
  if (parts > 1) {
    ASSIGN_OR_RETURN(start, MarkEndOf(lead()));
    after.push_back(start.get());
  }
  std::vector<EventHandle> events;
  std::vector<cl_event> ends;
  for (uint32_t part = 0; part < parts; ++part) {
    cl_command_queue queue = queues_[part].get();
    ASSIGN_OR_RETURN(events.emplace_back(),
                     kernels_.Launch(cl_kernels::PartOf(launch, part, parts), queue, after));
    RETURN_IF_ERROR(Flush(queue));
    ends.push_back(events.back().get());
  }
  if (parts > 1) {
    RETURN_IF_ERROR(Check(clEnqueueBarrierWithWaitList(lead(), parts, ends.data(), nullptr),
                          "queue a barrier", Stage::kRunning));
  }
  return events;
}

absl::Status Stream::Wait() {
  absl::Status status;
  // A launch that failed half-way leaves parts that the first queue does not wait for.
  for (const QueueHandle& queue : queues_) {
    status.Update(Check(clFinish(queue.get()), "finish a queue's work", Stage::kRunning));
  }
  for (const EventHandle& event : std::exchange(unchecked_, {})) status.Update(Await(event.get()));
  return status;
}

absl::Status Stream::Track(EventHandle event) {
  unchecked_.push_back(std::move(event));
  return unchecked_.size() < kMaxUnchecked ? absl::OkStatus() : Wait();
}

}  // namespace devbroker::opencl
