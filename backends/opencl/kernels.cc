#include "backends/opencl/kernels.h"

#include <algorithm>
#include <bit>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "backends/opencl/buffer.h"
#include "backends/opencl/errors.h"
#include "base/status_macros.h"
#include "base/text.h"

extern "C" const char kKernelsSource[];  // Ends with a null.

namespace devbroker::opencl {
namespace {

std::string StartOfBuildLog(cl_program program, cl_device_id device) {
  constexpr size_t kMaxLetters = 500;
  size_t bytes = 0;
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes);
  std::string log(bytes, '\0');
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, bytes, log.data(), nullptr);
  log.resize(std::min({log.size(), log.find('\0'), kMaxLetters}));
  return Printable(absl::StripAsciiWhitespace(log));
}

absl::StatusOr<ProgramHandle> Compile(cl_context context, cl_device_id device,
                                      uint32_t group_size) {
  const char* source = kKernelsSource;
  cl_int result = CL_SUCCESS;
  ProgramHandle program(clCreateProgramWithSource(context, 1, &source, nullptr, &result));
  RETURN_IF_ERROR(Check(result, "take the kernels' source"));
  const std::string options = absl::StrCat("-cl-std=CL1.2 -w -D GROUP_SIZE=", group_size);
  result = clBuildProgram(program.get(), 0, nullptr, options.c_str(), nullptr, nullptr);
  if (result == CL_SUCCESS) return program;
  const std::string log = StartOfBuildLog(program.get(), device);
  return Check(result, absl::StrCat("compile the kernels", log.empty() ? "" : ": ", log));
}

cl_int SetArgument(cl_kernel kernel, cl_uint index, const cl_kernels::Argument& argument) {
  if (argument.buffer() == nullptr) {
    return clSetKernelArg(kernel, index, argument.value().size(), argument.value().data());
  }
  cl_mem memory = MemoryOf(*argument.buffer());
  return clSetKernelArg(kernel, index, sizeof(cl_mem), static_cast<const void*>(&memory));
}

}  // namespace

absl::StatusOr<EventHandle> Kernels::Launch(const cl_kernels::Launch& launch,
                                            cl_command_queue queue, std::span<const cl_event> after,
                                            size_t copies) {
  cl_kernel kernel = kernels_[static_cast<size_t>(launch.kernel)].get();
  for (cl_uint index = 0; index < launch.arguments.size(); ++index) {
    RETURN_IF_ERROR(
        Check(SetArgument(kernel, index, launch.arguments[index]), "set a kernel's argument"));
  }
  const std::array<size_t, 2> items = {launch.groups * group_size_, copies};
  const std::array<size_t, 2> group = {group_size_, 1};
  cl_event event = nullptr;
  RETURN_IF_ERROR(Check(
      clEnqueueNDRangeKernel(queue, kernel, copies > 1 ? 2 : 1, nullptr, items.data(), group.data(),
                             after.size(), after.empty() ? nullptr : after.data(), &event),
      "launch a kernel", Stage::kRunning));
  return EventHandle(event);
}

absl::StatusOr<Program> Program::Build(cl_context context, cl_device_id device,
                                       uint32_t group_size) {
  ASSIGN_OR_RETURN(ProgramHandle handle, Compile(context, device, group_size));
  Program program(std::move(handle), group_size);
  ASSIGN_OR_RETURN(const size_t largest, program.LargestGroupOn(device));
  if (largest >= group_size) return program;
  return Build(context, device, std::bit_floor(largest));
}

absl::StatusOr<Kernels> Program::CreateKernels() const {
  Kernels made;
  made.group_size_ = group_size_;
  for (size_t index = 0; index < made.kernels_.size(); ++index) {
    cl_int result = CL_SUCCESS;
    made.kernels_[index].reset(
        clCreateKernel(program_.get(), cl_kernels::kKernelNames[index], &result));
    RETURN_IF_ERROR(Check(result, "create a kernel"));
  }
  return made;
}

absl::StatusOr<size_t> Program::LargestGroupOn(cl_device_id device) const {
  ASSIGN_OR_RETURN(const Kernels made, CreateKernels());
  size_t largest = group_size_;
  for (const KernelHandle& kernel : made.kernels_) {
    size_t items = 0;
    RETURN_IF_ERROR(Check(clGetKernelWorkGroupInfo(kernel.get(), device, CL_KERNEL_WORK_GROUP_SIZE,
                                                   sizeof(items), &items, nullptr),
                          "tell a kernel's largest work group"));
    largest = std::clamp<size_t>(items, 1, largest);
  }
  return largest;
}

}  // namespace devbroker::opencl
