// The nonzero job, built from the HAL's two phases and the same for every driver.

#ifndef DEVBROKER_BACKENDS_HOST_NONZERO_H_
#define DEVBROKER_BACKENDS_HOST_NONZERO_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "backends/hal/queue.h"
#include "backends/hal/tensor.h"
#include "backends/host/memory_pool.h"
#include "backends/host/traced_queue.h"

namespace devbroker::host {

using HostMemory = std::span<std::byte>;

struct CountOnly {};

// The sizes of the results that one queue has kept. Waiting for the count leaves a GPU idle for
// about 30 µs. So while each result would have fitted the block of the one before, the next is
// written to such a block without waiting, and written again if the guess was wrong.
struct Forecast {
  uint64_t block_bytes = 0;  // Of the last result.
  bool steady = false;
};

// Keeps the result on the device, if it is at most `limit` bytes.
struct KeepOnDevice {
  uint64_t limit = 0;
  Forecast* forecast = nullptr;
};

struct NonzeroJob {
  hal::TensorSpec spec;
  // The elements to look at, by row-major index. May be empty.
  hal::Range elements;
  // The whole tensor.
  std::variant<HostMemory, hal::Address> input;
  // A result that does not fit its output is counted, but not written.
  std::variant<CountOnly, HostMemory, KeepOnDevice> output;
};

struct NonzeroResult {
  uint64_t count = 0;
  bool written = false;
  MemoryPool::Block kept;  // For KeepOnDevice, unless the result has no bytes.
  absl::Duration device_time;
};

// Runs the job to its end. Host memory that the device can't use in place passes through a block
// of the pool, piece by piece, so only the marks need room all at once.
absl::StatusOr<NonzeroResult> RunNonzero(const NonzeroJob& job, MemoryPool& pool,
                                         TracedQueue& queue);

}  // namespace devbroker::host

#endif  // DEVBROKER_BACKENDS_HOST_NONZERO_H_
