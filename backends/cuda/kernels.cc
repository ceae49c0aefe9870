#include "backends/cuda/kernels.h"

#include <algorithm>
#include <cstddef>

#include "backends/cuda/errors.h"
#include "base/status_macros.h"

extern "C" const unsigned char kKernelsFatbin[];

namespace devbroker::cuda {

bool HasKernels(int architecture, int driver_version) {
  // There is machine code for each of these, and PTX for the first.
  constexpr std::array kArchitectures = {DEVBROKER_CUDA_ARCHITECTURES};
  // PTX serves any later GPU, but only a driver as new as the toolkit can compile it.
  if (driver_version >= CUDA_VERSION) return architecture >= kArchitectures.front();
  // Machine code serves the rest of its generation, under any driver of the same major version.
  return driver_version / 1000 == CUDA_VERSION / 1000 &&
         std::ranges::any_of(kArchitectures, [&](int built) {
           return built / 10 == architecture / 10 && built <= architecture;
         });
}

absl::StatusOr<Kernels> Kernels::Load() {
  CUmodule module = nullptr;
  RETURN_IF_ERROR(Check(cuModuleLoadData(&module, kKernelsFatbin), "load the kernels"));
  Kernels loaded;
  loaded.module_.reset(module);
  for (size_t i = 0; i < loaded.functions_.size(); ++i) {
    RETURN_IF_ERROR(
        Check(cuModuleGetFunction(&loaded.functions_[i], module, kernels::kKernelNames[i]),
              "load a kernel"));
  }
  return loaded;
}

absl::Status Kernels::Launch(kernels::Kernel kernel, unsigned blocks, unsigned threads,
                             void* arguments, CUstream stream) const {
  return Check(cuLaunchKernel(functions_[static_cast<size_t>(kernel)], blocks, 1, 1, threads, 1, 1,
                              /*sharedMemBytes=*/0, stream, &arguments, nullptr),
               "launch a kernel");
}

}  // namespace devbroker::cuda
