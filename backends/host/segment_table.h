#ifndef DEVBROKER_BACKENDS_HOST_SEGMENT_TABLE_H_
#define DEVBROKER_BACKENDS_HOST_SEGMENT_TABLE_H_

#include <cstdint>
#include <map>
#include <span>

#include "absl/status/statusor.h"
#include "base/error.h"
#include "base/mapping.h"
#include "base/mutex.h"

namespace devbroker::host {

// The daemon's shared memory, as a driver has mapped it. The daemon unmaps a segment only when no
// request uses it. Thread-safe.
class SegmentTable {
 public:
  // A failure shows when the segment is used.
  void Map(uint64_t id, int fd, uint64_t bytes) {
    const MutexLock lock(mutex_);
    segments_.emplace(id, Mapping::Create(fd, bytes));
  }

  void Unmap(uint64_t id) {
    decltype(segments_)::node_type leaving;  // Unmaps after the lock is released.
    const MutexLock lock(mutex_);
    leaving = segments_.extract(id);
  }

  // The first `bytes` of a segment.
  absl::StatusOr<std::span<std::byte>> Find(uint64_t id, uint64_t bytes) const {
    const MutexLock lock(mutex_);
    const auto found = segments_.find(id);
    if (found != segments_.end() && !found->second.ok()) {
      return Error(reason::kDriverError,
                   "the driver can't map shared memory: ", found->second.status().message());
    }
    if (found == segments_.end() || found->second->memory().size() < bytes) {
      return Error(reason::kDriverError, "segment ", id, " is unknown or too small");
    }
    return found->second->memory().first(bytes);
  }

 private:
  mutable Mutex mutex_;
  std::map<uint64_t, absl::StatusOr<Mapping>> segments_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::host

#endif  // DEVBROKER_BACKENDS_HOST_SEGMENT_TABLE_H_
