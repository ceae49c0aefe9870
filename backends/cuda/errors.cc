#include "backends/cuda/errors.h"

#include "base/error.h"

namespace devbroker::cuda {
namespace {

Reason ReasonFor(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return reason::kDeviceOutOfMemory;

    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
      return reason::kNoKernels;

    // After one of these, every later call in the process fails too.
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_MPS_RPC_FAILURE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
#if CUDA_VERSION >= 12080
    case CUDA_ERROR_CONTAINED:
#endif
      return reason::kDeviceLost;

    default:
      return reason::kDriverError;
  }
}

}  // namespace

absl::Status Check(CUresult result, absl::string_view action) {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS) name = "error";
  if (cuGetErrorString(result, &meaning) != CUDA_SUCCESS) meaning = "no description";
  const int code = result;
  return WithDetail(Error(ReasonFor(result), "CUDA failed to ", action, ": ", meaning, " (", name,
                          " ", code, ")."),
                    "vendor_code", code);
}

}  // namespace devbroker::cuda
