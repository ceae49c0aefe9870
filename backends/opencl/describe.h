#ifndef DEVBROKER_BACKENDS_OPENCL_DESCRIBE_H_
#define DEVBROKER_BACKENDS_OPENCL_DESCRIBE_H_

#include <CL/cl.h>

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "backends/hal/device_info.h"
#include "backends/opencl/split.h"

namespace devbroker::opencl {

// How to use a device.
struct Traits {
  cl_platform_id platform = nullptr;
  uint64_t max_allocation_bytes = 0;
  uint32_t group_size = 0;             // The size of work group to try first.
  bool is_host = false;                // Its memory is the host's, so copies need no staging.
  bool works_in_place = false;         // It uses CL_MEM_USE_HOST_PTR memory without caching it.
  std::optional<uint32_t> max_groups;  // Of one launch. priming.h says why.
};

// One platform's view of a device.
struct View {
  hal::DeviceInfo info;
  Split split;
  Traits traits;
  std::string why_no_kernels;  // Completes "The kernels can't run on it: ...".
};

// Compiles nothing and creates no context.
absl::StatusOr<View> Describe(cl_platform_id platform, cl_device_id device);

}  // namespace devbroker::opencl

#endif  // DEVBROKER_BACKENDS_OPENCL_DESCRIBE_H_
