#include "server/drivers/segment.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <utility>

#include "base/status_macros.h"

namespace devbroker::server {
namespace {

std::atomic<uint64_t> last_segment_id = 0;

}  // namespace

absl::StatusOr<std::unique_ptr<Segment>> Segment::Create(uint64_t bytes) {
  UniqueFd file(memfd_create("devbroker", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid() || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return absl::ErrnoToStatus(errno, "memfd");
  }
  ASSIGN_OR_RETURN(Mapping mapping, Mapping::Create(file.get(), bytes));
  return std::make_unique<Segment>(std::move(file), std::move(mapping));
}

Segment::Segment(UniqueFd file, Mapping mapping)
    : id_(++last_segment_id), file_(std::move(file)), mapping_(std::move(mapping)) {}

Segment::~Segment() {
  for (const std::function<void()>& unmap : unmaps_) unmap();
}

void Segment::OnDestruction(std::function<void()> unmap) {
  const MutexLock lock(mutex_);
  unmaps_.push_back(std::move(unmap));
}

}  // namespace devbroker::server
