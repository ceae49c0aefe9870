#include "backends/cuda/handle.h"

#include "backends/cuda/errors.h"
#include "base/status_macros.h"

namespace devbroker::cuda {

absl::StatusOr<Event> CreateEvent(unsigned flags) {
  CUevent event = nullptr;
  RETURN_IF_ERROR(Check(cuEventCreate(&event, flags), "create an event"));
  return Event(event);
}

absl::StatusOr<Stream> CreateStream() {
  CUstream stream = nullptr;
  RETURN_IF_ERROR(Check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a stream"));
  return Stream(stream);
}

}  // namespace devbroker::cuda
