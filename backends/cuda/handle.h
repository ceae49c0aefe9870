#ifndef DEVBROKER_BACKENDS_CUDA_HANDLE_H_
#define DEVBROKER_BACKENDS_CUDA_HANDLE_H_

#include <cuda.h>

#include <memory>
#include <type_traits>

#include "absl/status/statusor.h"

namespace devbroker::cuda {

// Destruction fails only on a lost device, which the next call that has a result reports.
template <auto kDestroy>
struct Destroyer {
  void operator()(auto* handle) const { kDestroy(handle); }
};

// Owns a handle of the driver API.
template <typename Raw, auto kDestroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Raw>, Destroyer<kDestroy>>;

using Event = Handle<CUevent, cuEventDestroy>;
using Module = Handle<CUmodule, cuModuleUnload>;
using Stream = Handle<CUstream, cuStreamDestroy>;

// These create in the current context.
absl::StatusOr<Event> CreateEvent(unsigned flags);
absl::StatusOr<Stream> CreateStream();

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_HANDLE_H_
