#ifndef DEVBROKER_BACKENDS_CPU_BUFFER_H_
#define DEVBROKER_BACKENDS_CPU_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "backends/hal/buffer.h"

namespace devbroker::cpu {

// Host memory. This class only refers to it; what AllocateBuffer() returns also owns it.
class Buffer : public hal::Buffer {
 public:
  explicit Buffer(std::span<std::byte> memory) : memory_(memory) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  uint64_t size() const final { return memory_.size(); }
  std::byte* data() const { return memory_.data(); }

 private:
  const std::span<std::byte> memory_;
};

// The pages are left untouched, so each lands on the NUMA node of the thread that first writes it.
absl::StatusOr<std::unique_ptr<hal::Buffer>> AllocateBuffer(uint64_t bytes);

// For an address in one of this back end's buffers.
inline std::byte* PointerTo(hal::Address address) {
  return static_cast<Buffer*>(address.buffer)->data() + address.offset;
}

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_BUFFER_H_
