#include "backends/cpu/buffer.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>
#include <limits>

#include "backends/cpu/system_error.h"
#include "base/quantity.h"

namespace devbroker::cpu {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kHugePageBytes = 2 << 20;

class HeapBuffer final : public Buffer {
 public:
  using Buffer::Buffer;
  ~HeapBuffer() override { std::free(data()); }
};

class MappedBuffer final : public Buffer {
 public:
  MappedBuffer(std::span<std::byte> memory, std::span<std::byte> mapping)
      : Buffer(memory), mapping_(mapping) {}
  ~MappedBuffer() override { munmap(mapping_.data(), mapping_.size()); }

 private:
  const std::span<std::byte> mapping_;
};

absl::Status OutOfMemory(uint64_t bytes, int code) {
  return SystemError(reason::kDeviceOutOfMemory,
                     absl::StrCat("can't allocate ", FormatBytes(bytes), " of host memory"), code);
}

}  // namespace

absl::StatusOr<std::unique_ptr<hal::Buffer>> AllocateBuffer(uint64_t bytes) {
  if (bytes < kHugePageBytes) {
    void* memory = nullptr;
    if (const int code = posix_memalign(&memory, kAlignment, bytes); code != 0) {
      return OutOfMemory(bytes, code);
    }
    return std::make_unique<HeapBuffer>(std::span(static_cast<std::byte*>(memory), bytes));
  }

  if (bytes > std::numeric_limits<size_t>::max() - kHugePageBytes)
    return OutOfMemory(bytes, ENOMEM);
  // The slack lets the buffer start on a huge page. It is never touched, so it costs no memory.
  size_t space = bytes + kHugePageBytes;
  void* start = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return OutOfMemory(bytes, errno);
  const std::span mapping(static_cast<std::byte*>(start), space);
  std::align(kHugePageBytes, bytes, start, space);
  madvise(start, bytes, MADV_HUGEPAGE);  // Small pages serve if the system refuses.
  return std::make_unique<MappedBuffer>(std::span(static_cast<std::byte*>(start), bytes), mapping);
}

}  // namespace devbroker::cpu
