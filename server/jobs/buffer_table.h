#ifndef DEVBROKER_SERVER_JOBS_BUFFER_TABLE_H_
#define DEVBROKER_SERVER_JOBS_BUFFER_TABLE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/jobs/buffer.h"

namespace devbroker::server {

// One lease's buffers. Thread-safe.
class BufferTable {
 public:
  // `restored` says that the lease may have had buffers under an earlier daemon.
  explicit BufferTable(bool restored);

  // An id by which this table can tell its own buffers, even deleted ones, from lost ones.
  std::string NewId() const;

  // Fails if the table is full or closed.
  absl::Status CheckRoom() const;
  absl::Status Add(std::shared_ptr<Buffer> buffer);

  absl::StatusOr<std::shared_ptr<Buffer>> Find(const std::string& id) const;
  // Succeeds for a lost buffer.
  absl::Status Remove(const std::string& id);
  // The buffers whose ids come after `after_id`, in that order.
  std::vector<BufferInfo> List(const std::string& after_id, size_t limit) const;
  std::vector<std::shared_ptr<Buffer>> OfPartition(uint32_t partition) const;

  // Drops every buffer, and refuses new ones with `cause`.
  void Close(absl::Status cause);

 private:
  absl::Status CheckRoomLocked() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  bool IsLost(const std::string& id) const;

  const bool restored_;
  const std::string prefix_;
  mutable Mutex mutex_;
  std::map<std::string, std::shared_ptr<Buffer>> buffers_ ABSL_GUARDED_BY(mutex_);
  absl::Status closed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_BUFFER_TABLE_H_
