#include "backends/cuda/primary_context.h"

#include "absl/memory/memory.h"
#include "backends/cuda/errors.h"
#include "base/status_macros.h"

namespace devbroker::cuda {

absl::StatusOr<std::unique_ptr<PrimaryContext>> PrimaryContext::Retain(CUdevice device) {
  CUcontext context = nullptr;
  RETURN_IF_ERROR(Check(cuDevicePrimaryCtxRetain(&context, device), "open the device"));
  return absl::WrapUnique(new PrimaryContext(device, context));
}

PrimaryContext::~PrimaryContext() { cuDevicePrimaryCtxRelease(device_); }

absl::Status PrimaryContext::Activate() const {
  return Check(cuCtxSetCurrent(context_), "activate the device's context");
}

}  // namespace devbroker::cuda
