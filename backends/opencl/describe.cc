#include "backends/opencl/describe.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cl_kernels/launch.h"
#include "backends/cpu/system_files.h"
#include "backends/cpu/topology.h"
#include "backends/opencl/environment.h"
#include "backends/opencl/properties.h"
#include "backends/opencl/vendors.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"

namespace devbroker::opencl {
namespace {

// CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, which the headers hide from OpenCL 1.2.
constexpr cl_device_info kPreferredGroupMultiple = 0x1067;

hal::DeviceType TypeOf(Properties& properties) {
  const auto type = properties.Get<cl_device_type>(CL_DEVICE_TYPE);
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return hal::DeviceType::kCpu;
  return (type & CL_DEVICE_TYPE_GPU) != 0 ? hal::DeviceType::kGpu : hal::DeviceType::kAccelerator;
}

std::vector<std::string> AspectsOf(Properties& properties, hal::DeviceType type) {
  std::vector<std::string> aspects = {std::string(hal::NameOf(type)), "queue_profiling"};
  const auto add = [&](const char* aspect, bool present) {
    if (present) aspects.emplace_back(aspect);
  };
  add("fp16", properties.HasExtension("cl_khr_fp16"));
  add("fp64", properties.HasExtension("cl_khr_fp64"));
  add("atomic64", properties.HasExtension("cl_khr_int64_base_atomics") &&
                      properties.HasExtension("cl_khr_int64_extended_atomics"));
  add("image", properties.Get<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) == CL_TRUE);
  add("online_compiler", properties.Get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) == CL_TRUE);
  add("online_linker", properties.Find<cl_bool>(CL_DEVICE_LINKER_AVAILABLE) == CL_TRUE);
  add("host_debuggable", type == hal::DeviceType::kCpu);
  AddUsmAspects(properties, aspects);
  return aspects;
}

std::string WhyNoKernels(Properties& properties) {
  if (!properties.HasOpenCl12()) return "it lacks OpenCL 1.2";
  if (properties.Get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) {
    return "its platform has no compiler";
  }
  if (properties.Get<cl_bool>(CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE) return "it is big-endian";
  if (properties.Text(CL_DEVICE_PROFILE) != "FULL_PROFILE" &&
      !properties.HasExtension("cles_khr_int64")) {
    return "it lacks 64-bit integers";
  }
  if (properties.Get<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE) < cl_kernels::kLocalMemoryBytes) {
    return absl::StrCat("it has less than ", FormatBytes(cl_kernels::kLocalMemoryBytes),
                        " of local memory");
  }
  return "";
}

// What every device tells, whoever made it.
hal::DeviceInfo CoreInfo(Properties& properties) {
  hal::DeviceInfo info;
  info.name = properties.Text(CL_DEVICE_NAME);
  info.vendor = properties.Text(CL_DEVICE_VENDOR);
  info.type = TypeOf(properties);
  info.memory_bytes = properties.Get<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE);
  info.clock_mhz = properties.Get<cl_uint>(CL_DEVICE_MAX_CLOCK_FREQUENCY);
  const std::string version = properties.Text(CL_DEVICE_VERSION);
  info.compute_capability = version.substr(0, version.find(' ', sizeof("OpenCL")));
  info.compute_units = properties.Get<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS);
  // Only the device's size_t bounds a range.
  const bool wide = properties.Get<cl_uint>(CL_DEVICE_ADDRESS_BITS) > 32;
  info.max_grid_size.fill(wide ? INT64_MAX : UINT32_MAX);
  const auto sizes = properties.List<size_t>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  std::copy_n(sizes.begin(), std::min(sizes.size(), info.max_work_item_sizes.size()),
              info.max_work_item_sizes.begin());
  info.max_work_group_size = properties.Get<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE);
  info.shared_memory_bytes = properties.Get<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE);
  info.warp_size = properties.Find<size_t>(kPreferredGroupMultiple).value_or(1);
  info.aspects = AspectsOf(properties, info.type);
  return info;
}

absl::StatusOr<View> ViewOfProcessors(Properties& properties, hal::DeviceInfo info) {
  ASSIGN_OR_RETURN(const cpu::Topology host, cpu::ReadTopology());
  const bool is_pocl = info.platform == kPoclName;
  info.hardware_id = "host";
  info.numa_node = host.numa_node;
  info.memory_bytes = std::min(info.memory_bytes, cpu::CgroupMemoryLimit("/").value_or(UINT64_MAX));
  Split split = Split::OfProcessors(properties, host, is_pocl && PoclPinsItsThreads());
  info.units = split.units();
  // A processor runs a group's items in turn, so more than one only adds to the work. The
  // specification lets a platform cache host memory, and PoCL is known not to.
  Traits traits{.group_size = 1, .is_host = true, .works_in_place = is_pocl};
  // That is 128 MiB of work or more, so that rounds are few.
  if (is_pocl) traits.max_groups = 8192;
  return View{std::move(info), std::move(split), traits};
}

absl::StatusOr<View> ViewOfCard(Properties& properties, hal::DeviceInfo info) {
  Split split = Split::OfCard(properties);
  info.units = split.units();
  RETURN_IF_ERROR(AddVendorFacts(properties, info));
  const auto group_size = static_cast<uint32_t>(std::bit_floor(std::clamp<uint64_t>(
      std::min(info.max_work_group_size, info.max_work_item_sizes[0]), 1, cl_kernels::kGroupSize)));
  return View{std::move(info), std::move(split), Traits{.group_size = group_size}};
}

}  // namespace

absl::StatusOr<View> Describe(cl_platform_id platform, cl_device_id device) {
  Properties properties(device);
  hal::DeviceInfo info = CoreInfo(properties);
  info.platform = PlatformText(platform, CL_PLATFORM_NAME);
  const bool available = properties.Get<cl_bool>(CL_DEVICE_AVAILABLE) == CL_TRUE;
  RETURN_IF_ERROR(properties.status());
  if (!available) return Error(reason::kDriverError, "Its platform says that it is unavailable.");

  ASSIGN_OR_RETURN(View view, info.type == hal::DeviceType::kCpu
                                  ? ViewOfProcessors(properties, info)
                                  : ViewOfCard(properties, info));
  view.info.compute_enforcement = view.split.enforcement();
  view.why_no_kernels = WhyNoKernels(properties);
  view.info.has_kernels = view.why_no_kernels.empty();
  view.traits.platform = platform;
  view.traits.max_allocation_bytes = properties.Get<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  RETURN_IF_ERROR(properties.status());
  return view;
}

}  // namespace devbroker::opencl
