#ifndef DEVBROKER_SERVER_DRIVERS_SEGMENT_H_
#define DEVBROKER_SERVER_DRIVERS_SEGMENT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mapping.h"
#include "base/mutex.h"
#include "base/unique_fd.h"

namespace devbroker::server {

// Memory that the daemon shares with drivers, and perhaps with clients. Its size is sealed, so no
// process that maps it can make another fault. Thread-safe, apart from its contents.
class Segment {
 public:
  static absl::StatusOr<std::unique_ptr<Segment>> Create(uint64_t bytes, std::string client = "");

  Segment(UniqueFd file, Mapping mapping, std::string client);
  ~Segment();

  uint64_t id() const { return id_; }
  int fd() const { return file_.get(); }
  std::span<std::byte> memory() const { return mapping_.memory(); }

  // Which of its owner's callers may be given its descriptor; empty for none. That can't be taken
  // back, so the segment must never hold what this client may not see.
  const std::string& client() const { return client_; }

  // Says that the client may still be writing, so that the segment is not used again.
  void Spoil() { spoiled_ = true; }
  bool spoiled() const { return spoiled_; }

  // Gives pages to at least the first `bytes`, huge ones if the system has them. They count against
  // the daemon's cgroup, whoever fills them. For one thread at a time.
  void Populate(uint64_t bytes);
  uint64_t populated() const { return populated_; }

  // The pages are freed only when every driver has unmapped them too.
  void OnDestruction(std::function<void()> unmap);

 private:
  const uint64_t id_;
  const UniqueFd file_;
  const Mapping mapping_;
  const std::string client_;
  std::atomic<bool> spoiled_ = false;
  uint64_t populated_ = 0;
  Mutex mutex_;
  std::vector<std::function<void()>> unmaps_ ABSL_GUARDED_BY(mutex_);
};

// A segment's memory; none for null.
inline std::span<std::byte> MemoryOf(const std::shared_ptr<Segment>& segment) {
  return segment == nullptr ? std::span<std::byte>() : segment->memory();
}

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_SEGMENT_H_
