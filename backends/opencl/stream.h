#ifndef DEVBROKER_BACKENDS_OPENCL_STREAM_H_
#define DEVBROKER_BACKENDS_OPENCL_STREAM_H_

#include <CL/cl.h>

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/cl_kernels/launch.h"
#include "backends/gpu/stream.h"
#include "backends/opencl/handle.h"
#include "backends/opencl/kernels.h"

namespace devbroker::opencl {

// In-order work on several sub-devices. OpenCL can't join sub-devices into one, so each has a
// command queue, and a launch's work groups are dealt out among them. All else goes to the first
// queue, which also waits for the others.
class Stream final : public gpu::Stream {
 public:
  Stream(std::vector<QueueHandle> queues, Kernels kernels)
      : queues_(std::move(queues)), kernels_(std::move(kernels)) {}

  absl::StatusOr<std::unique_ptr<gpu::Event>> CreateEvent(gpu::Timing timing) override;

  // The host's side may be any memory, which must stay as it is until the copy is done.
  absl::Status CopyToDevice(std::span<const std::byte> from, hal::Address to) override;
  absl::Status CopyFromDevice(hal::Address from, std::span<std::byte> to) override;

  // Queues a launch that is not timed.
  absl::Status LaunchUntimed(const cl_kernels::Launch& launch);

  // Returns the events of the launch's parts.
  absl::StatusOr<std::vector<EventHandle>> Launch(const cl_kernels::Launch& launch);

  // Waits for all earlier work, and fails if any of it did.
  absl::Status Wait();

 private:
  cl_command_queue lead() const { return queues_.front().get(); }

  absl::Status Track(EventHandle event);

  const std::vector<QueueHandle> queues_;
  Kernels kernels_;
  // Copies and clearings that no one has checked. Only its event tells that a command has failed.
  std::vector<EventHandle> unchecked_;
};

}  // namespace devbroker::opencl

#endif  // DEVBROKER_BACKENDS_OPENCL_STREAM_H_
