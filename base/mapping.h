#ifndef DEVBROKER_BASE_MAPPING_H_
#define DEVBROKER_BASE_MAPPING_H_

#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/statusor.h"

namespace devbroker {

// Owns a shared, writable mapping of a file.
class Mapping {
 public:
  static constexpr size_t kHugePageBytes = size_t{2} << 20;

  // It starts on a huge page, so that it can use those that the file has.
  static absl::StatusOr<Mapping> Create(int fd, size_t bytes);

  Mapping(Mapping&& other) noexcept : memory_(std::exchange(other.memory_, {})) {}
  ~Mapping();

  std::span<std::byte> memory() const { return memory_; }

  // Maps a part's pages at once, which is quicker than a fault for each. False if the system can't.
  // Here and below, the part starts on a page.
  static bool Prefault(std::span<std::byte> part);
  // Takes a part's pages out of this process's resident set. The file keeps their data.
  static void Vacate(std::span<std::byte> part);

 private:
  explicit Mapping(std::span<std::byte> memory) : memory_(memory) {}

  std::span<std::byte> memory_;
};

}  // namespace devbroker

#endif  // DEVBROKER_BASE_MAPPING_H_
