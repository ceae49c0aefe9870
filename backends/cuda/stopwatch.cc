#include "backends/cuda/stopwatch.h"

#include <span>
#include <utility>

#include "backends/cuda/errors.h"
#include "base/status_macros.h"

#if CUDA_VERSION >= 13000
// Weak, so that the program can still list its devices under a driver from before this symbol.
// Such a driver can't run the kernels, so nothing is timed there.
#pragma weak cuEventElapsedTime_v2
#endif

namespace devbroker::cuda {
namespace {

// Bounds the events of a queue, and with them the kernels that it has in flight.
constexpr size_t kMaxPendingLaps = 32;

}  // namespace

absl::Status Stopwatch::Start() {
  if (pending_ == kMaxPendingLaps) RETURN_IF_ERROR(Collect());
  if (pending_ == laps_.size()) {
    Lap lap;
    ASSIGN_OR_RETURN(lap.start, CreateEvent(CU_EVENT_DEFAULT));
    ASSIGN_OR_RETURN(lap.stop, CreateEvent(CU_EVENT_DEFAULT));
    laps_.push_back(std::move(lap));
  }
  return Check(cuEventRecord(laps_[pending_].start.get(), stream_), "record an event");
}

absl::Status Stopwatch::Stop() {
  RETURN_IF_ERROR(Check(cuEventRecord(laps_[pending_].stop.get(), stream_), "record an event"));
  ++pending_;
  return absl::OkStatus();
}

absl::StatusOr<absl::Duration> Stopwatch::Take() {
  RETURN_IF_ERROR(Collect());
  return std::exchange(total_, absl::ZeroDuration());
}

absl::Status Stopwatch::Collect() {
  const std::span laps(laps_.data(), std::exchange(pending_, 0));
  for (const Lap& lap : laps) {
    RETURN_IF_ERROR(Check(cuEventSynchronize(lap.stop.get()), "run a kernel"));
    float milliseconds = 0;
    RETURN_IF_ERROR(
        Check(cuEventElapsedTime(&milliseconds, lap.start.get(), lap.stop.get()), "time a kernel"));
    total_ += absl::Milliseconds(milliseconds);
  }
  return absl::OkStatus();
}

}  // namespace devbroker::cuda
