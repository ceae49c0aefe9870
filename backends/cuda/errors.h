#ifndef DEVBROKER_BACKENDS_CUDA_ERRORS_H_
#define DEVBROKER_BACKENDS_CUDA_ERRORS_H_

#include <cuda.h>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace devbroker::cuda {

// The status for a result of the driver API. `action` completes "CUDA failed to ...".
absl::Status Check(CUresult result, absl::string_view action);

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_ERRORS_H_
