#ifndef DEVBROKER_BACKENDS_OPENCL_KERNELS_H_
#define DEVBROKER_BACKENDS_OPENCL_KERNELS_H_

#include <CL/cl.h>

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "backends/cl_kernels/launch.h"
#include "backends/opencl/handle.h"

namespace devbroker::opencl {

// The kernels of one queue: two threads can't set a kernel's arguments at once.
class Kernels {
 public:
  // Queues a launch that waits for the commands of `after`, and returns its event. Its work groups
  // are repeated along a second dimension, which the kernels ignore, `copies` times.
  absl::StatusOr<EventHandle> Launch(const cl_kernels::Launch& launch, cl_command_queue queue,
                                     std::span<const cl_event> after, size_t copies = 1);

 private:
  friend class Program;

  std::array<KernelHandle, cl_kernels::kKernelNames.size()> kernels_;
  size_t group_size_ = 0;
};

// backends/cl_kernels/kernels.cl, compiled for a context. Thread-safe.
class Program {
 public:
  // Its work groups have `group_size` items, a power of two, or fewer if `device`, which stands
  // for all of the context's, can't run the kernels at that size.
  static absl::StatusOr<Program> Build(cl_context context, cl_device_id device,
                                       uint32_t group_size);

  uint32_t group_size() const { return group_size_; }

  absl::StatusOr<Kernels> CreateKernels() const;

 private:
  Program(ProgramHandle program, uint32_t group_size)
      : program_(std::move(program)), group_size_(group_size) {}

  // The largest work group with which the device can run every kernel.
  absl::StatusOr<size_t> LargestGroupOn(cl_device_id device) const;

  ProgramHandle program_;
  uint32_t group_size_;
};

}  // namespace devbroker::opencl

#endif  // DEVBROKER_BACKENDS_OPENCL_KERNELS_H_
