#ifndef DEVBROKER_BACKENDS_HAL_CONTEXT_H_
#define DEVBROKER_BACKENDS_HAL_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "backends/hal/buffer.h"
#include "backends/hal/queue.h"

namespace devbroker::hal {

// A memory domain: every queue of a context can use every buffer of it. Thread-safe.
class Context {
 public:
  virtual ~Context() = default;

  // Makes a queue whose kernels run only on the units of that member.
  virtual absl::StatusOr<std::unique_ptr<Queue>> CreateQueue(size_t member) = 0;

  // Allocates `bytes` > 0, aligned to at least 256, with undefined contents. This may be slow:
  // callers keep a pool.
  virtual absl::StatusOr<std::unique_ptr<Buffer>> Allocate(uint64_t bytes) = 0;

  // Lets kernels use host memory where it lies, for as long as the result lives. Returns null if
  // this device needs a copy instead.
  virtual std::unique_ptr<Buffer> Wrap(std::span<std::byte> host_memory) = 0;

  // The size of Marks::buffer for `elements` > 0: a bit for each, and a little for counts.
  virtual uint64_t MarksBytes(uint64_t elements) const = 0;
};

}  // namespace devbroker::hal

#endif  // DEVBROKER_BACKENDS_HAL_CONTEXT_H_
