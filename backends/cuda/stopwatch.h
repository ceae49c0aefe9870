#ifndef DEVBROKER_BACKENDS_CUDA_STOPWATCH_H_
#define DEVBROKER_BACKENDS_CUDA_STOPWATCH_H_

#include <cuda.h>

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "backends/cuda/handle.h"

namespace devbroker::cuda {

// Adds up the time that stretches of a stream's work take, by the device's clock.
class Stopwatch {
 public:
  explicit Stopwatch(CUstream stream) : stream_(stream) {}

  // A lap is the work queued between these two. One that is never stopped does not count.
  absl::Status Start();
  absl::Status Stop();

  // Waits for the laps, returns their sum, and starts again from zero.
  absl::StatusOr<absl::Duration> Take();

 private:
  struct Lap {
    Event start;
    Event stop;
  };

  // Moves the time of the pending laps into `total_`, which frees their events for reuse.
  absl::Status Collect();

  CUstream stream_;
  std::vector<Lap> laps_;
  size_t pending_ = 0;
  absl::Duration total_;
};

}  // namespace devbroker::cuda

#endif  // DEVBROKER_BACKENDS_CUDA_STOPWATCH_H_
