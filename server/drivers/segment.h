#ifndef DEVBROKER_SERVER_DRIVERS_SEGMENT_H_
#define DEVBROKER_SERVER_DRIVERS_SEGMENT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mapping.h"
#include "base/mutex.h"
#include "base/unique_fd.h"

namespace devbroker::server {

// Memory that the daemon shares with drivers. Its size is sealed, so no process that maps it can
// make another fault. Thread-safe, apart from its contents.
class Segment {
 public:
  static absl::StatusOr<std::unique_ptr<Segment>> Create(uint64_t bytes);

  Segment(UniqueFd file, Mapping mapping);
  ~Segment();

  uint64_t id() const { return id_; }
  int fd() const { return file_.get(); }
  std::span<std::byte> memory() const { return mapping_.memory(); }

  // The pages are freed only when every driver has unmapped them too.
  void OnDestruction(std::function<void()> unmap);

 private:
  const uint64_t id_;
  const UniqueFd file_;
  const Mapping mapping_;
  Mutex mutex_;
  std::vector<std::function<void()>> unmaps_ ABSL_GUARDED_BY(mutex_);
};

// A segment's memory; none for null.
inline std::span<std::byte> MemoryOf(const std::shared_ptr<Segment>& segment) {
  return segment == nullptr ? std::span<std::byte>() : segment->memory();
}

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_SEGMENT_H_
