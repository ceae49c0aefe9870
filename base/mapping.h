#ifndef DEVBROKER_BASE_MAPPING_H_
#define DEVBROKER_BASE_MAPPING_H_

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/statusor.h"

namespace devbroker {

// Owns a shared, writable mapping of a file.
class Mapping {
 public:
  static absl::StatusOr<Mapping> Create(int fd, size_t bytes) {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED) return absl::ErrnoToStatus(errno, "mmap");
    madvise(start, bytes, MADV_HUGEPAGE);  // A hint, which many systems ignore for shared memory.
    return Mapping({static_cast<std::byte*>(start), bytes});
  }

  Mapping(Mapping&& other) noexcept : memory_(std::exchange(other.memory_, {})) {}
  ~Mapping() {
    if (!memory_.empty()) munmap(memory_.data(), memory_.size());
  }

  std::span<std::byte> memory() const { return memory_; }

 private:
  explicit Mapping(std::span<std::byte> memory) : memory_(memory) {}

  std::span<std::byte> memory_;
};

}  // namespace devbroker

#endif  // DEVBROKER_BASE_MAPPING_H_
