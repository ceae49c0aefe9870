#include "server/jobs/buffer_table.h"

#include <utility>

#include "absl/strings/match.h"
#include "base/error.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxBuffers = 4096;
constexpr absl::string_view kKind = "buffer";
constexpr size_t kMarkDigits = 8;

absl::Status NotFound(const std::string& id) {
  return Error(reason::kBufferNotFound, "the lease has no buffer ", Quote(id),
               "; it was deleted, or is another lease's");
}

}  // namespace

BufferTable::BufferTable(bool restored)
    : restored_(restored), prefix_(RandomId(kKind).substr(0, kKind.size() + 1 + kMarkDigits)) {}

std::string BufferTable::NewId() const { return RandomId(prefix_); }

bool BufferTable::IsLost(const std::string& id) const {
  return restored_ && absl::StartsWith(id, absl::StrCat(kKind, "-")) &&
         !absl::StartsWith(id, prefix_);
}

absl::Status BufferTable::CheckRoom() const {
  const MutexLock lock(mutex_);
  return CheckRoomLocked();
}

absl::Status BufferTable::Add(std::shared_ptr<Buffer> buffer) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckRoomLocked());
  const std::string& id = buffer->info().id;
  buffers_.emplace(id, std::move(buffer));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Buffer>> BufferTable::Find(const std::string& id) const {
  const MutexLock lock(mutex_);
  const auto found = buffers_.find(id);
  if (found != buffers_.end()) return found->second;
  if (!IsLost(id)) return NotFound(id);
  return Error(reason::kBufferLost, Quote(id),
               " was lost when the daemon restarted; upload or compute it again");
}

absl::Status BufferTable::Remove(const std::string& id) {
  decltype(buffers_)::node_type removed;  // May close a context, after the lock is released.
  const MutexLock lock(mutex_);
  removed = buffers_.extract(id);
  return removed.empty() && !IsLost(id) ? NotFound(id) : absl::OkStatus();
}

std::vector<BufferInfo> BufferTable::List(const std::string& after_id, size_t limit) const {
  const MutexLock lock(mutex_);
  std::vector<BufferInfo> infos;
  for (auto it = buffers_.upper_bound(after_id); it != buffers_.end() && infos.size() < limit;
       ++it) {
    infos.push_back(it->second->info());
  }
  return infos;
}

std::vector<std::shared_ptr<Buffer>> BufferTable::OfPartition(uint32_t partition) const {
  const MutexLock lock(mutex_);
  std::vector<std::shared_ptr<Buffer>> found;
  for (const auto& [id, buffer] : buffers_) {
    if (buffer->info().partition == partition) found.push_back(buffer);
  }
  return found;
}

void BufferTable::Close(absl::Status cause) {
  decltype(buffers_) removed;
  const MutexLock lock(mutex_);
  closed_ = std::move(cause);
  removed.swap(buffers_);
}

absl::Status BufferTable::CheckRoomLocked() const {
  RETURN_IF_ERROR(closed_);
  if (buffers_.size() < kMaxBuffers) return absl::OkStatus();
  return Error(reason::kLimitExceeded, "a lease can have at most ", kMaxBuffers,
               " buffers; delete one");
}

}  // namespace devbroker::server
