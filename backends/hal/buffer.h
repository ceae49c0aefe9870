#ifndef DEVBROKER_BACKENDS_HAL_BUFFER_H_
#define DEVBROKER_BACKENDS_HAL_BUFFER_H_

#include <cstdint>

namespace devbroker::hal {

// Memory that a context's kernels can use. Any thread may destroy it, once the queues that use it
// have finished.
class Buffer {
 public:
  virtual ~Buffer() = default;

  virtual uint64_t size() const = 0;
};

// A place in a buffer, in bytes from its start.
struct Address {
  Buffer* buffer = nullptr;
  uint64_t offset = 0;
};

}  // namespace devbroker::hal

#endif  // DEVBROKER_BACKENDS_HAL_BUFFER_H_
