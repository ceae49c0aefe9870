#include "server/drivers/segment.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "base/status_macros.h"

namespace devbroker::server {
namespace {

// MADV_COLLAPSE, of Linux 6.1. It works even where shared memory gets no huge pages by itself.
constexpr int kCollapse = 25;
constexpr uint64_t kPopulationStep = 4 * Mapping::kHugePageBytes;

std::atomic<uint64_t> last_segment_id = 0;

void Allocate(const UniqueFd& file, int mode, uint64_t offset, uint64_t bytes) {
  fallocate(file.get(), mode, static_cast<off_t>(offset), static_cast<off_t>(bytes));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Segment>> Segment::Create(uint64_t bytes, std::string client) {
  UniqueFd file(memfd_create("devbroker", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid() || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return absl::ErrnoToStatus(errno, "memfd");
  }
  ASSIGN_OR_RETURN(Mapping mapping, Mapping::Create(file.get(), bytes));
  return std::make_unique<Segment>(std::move(file), std::move(mapping), std::move(client));
}

Segment::Segment(UniqueFd file, Mapping mapping, std::string client)
    : id_(++last_segment_id),
      file_(std::move(file)),
      mapping_(std::move(mapping)),
      client_(std::move(client)) {}

Segment::~Segment() {
  for (const std::function<void()>& unmap : unmaps_) unmap();
  // A client that keeps the descriptor keeps none of the pages.
  if (!client_.empty()) {
    Allocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, memory().size());
  }
}

void Segment::Populate(uint64_t bytes) {
  const uint64_t steps = (bytes + kPopulationStep - 1) / kPopulationStep;
  const uint64_t end = std::min<uint64_t>(steps * kPopulationStep, memory().size());
  if (end <= populated_) return;
  const uint64_t start = std::exchange(populated_, end);
  const std::span<std::byte> part = memory().subspan(start, end - start);
  // A huge page is made from a range that has at least one small one.
  for (uint64_t at = start; at + Mapping::kHugePageBytes <= end; at += Mapping::kHugePageBytes) {
    Allocate(file_, 0, at, 1);
  }
  madvise(part.data(), part.size(), kCollapse);
  if (!Mapping::Prefault(part)) Allocate(file_, 0, start, part.size());
}

void Segment::OnDestruction(std::function<void()> unmap) {
  const MutexLock lock(mutex_);
  unmaps_.push_back(std::move(unmap));
}

}  // namespace devbroker::server
