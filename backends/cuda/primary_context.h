#ifndef DEVBROKER_BACKENDS_CUDA_PRIMARY_CONTEXT_H_
#define DEVBROKER_BACKENDS_CUDA_PRIMARY_CONTEXT_H_

#include <cuda.h>

#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace devbroker::cuda {

// Keeps a device's primary context alive. It is the only context that this back end makes current:
// a green context may be current to just one thread at a time, so those are reached through their
// streams alone. Thread-safe.
class PrimaryContext {
 public:
  static absl::StatusOr<std::unique_ptr<PrimaryContext>> Retain(CUdevice device);

  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext();

  // Makes the context current to this thread. Every way into the back end starts with this.
  absl::Status Activate() const;

 private:
  PrimaryContext(CUdevice device, CUcontext context) : device_(device), context_(context) {}

  const CUdevice device_;
  CUcontext context_;
};

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_PRIMARY_CONTEXT_H_
