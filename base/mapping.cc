#include "base/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace devbroker {

absl::StatusOr<Mapping> Mapping::Create(int fd, size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t pages = (bytes + page - 1) / page * page;
  const size_t slack = bytes >= kHugePageBytes ? kHugePageBytes : 0;
  void* space = mmap(nullptr, pages + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (space == MAP_FAILED) return absl::ErrnoToStatus(errno, "mmap");
  const size_t before = slack == 0 ? 0 : -reinterpret_cast<uintptr_t>(space) % slack;
  std::byte* const start = static_cast<std::byte*>(space) + before;
  if (before > 0) munmap(space, before);
  if (slack > before) munmap(start + pages, slack - before);

  Mapping mapping({start, bytes});
  if (mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
    return absl::ErrnoToStatus(errno, "mmap");
  }
  madvise(start, bytes, MADV_HUGEPAGE);  // A hint, which many systems ignore for shared memory.
  return mapping;
}

Mapping::~Mapping() {
  if (!memory_.empty()) munmap(memory_.data(), memory_.size());
}

bool Mapping::Prefault(std::span<std::byte> part) {
  // Reading maps a memory file's pages writable too, and many at a time.
  return madvise(part.data(), part.size(), MADV_POPULATE_READ) == 0;
}

void Mapping::Vacate(std::span<std::byte> part) {
  madvise(part.data(), part.size(), MADV_DONTNEED);
}

}  // namespace devbroker
