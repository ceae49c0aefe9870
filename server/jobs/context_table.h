#ifndef DEVBROKER_SERVER_JOBS_CONTEXT_TABLE_H_
#define DEVBROKER_SERVER_JOBS_CONTEXT_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/jobs/context.h"

namespace devbroker::server {

// One partition's contexts: the default one, whose id is empty, and those that its holder has made.
// Thread-safe, except where noted.
class ContextTable {
 public:
  ContextTable(const Device& device, uint32_t partition, const hal::UnitSet& units,
               std::shared_ptr<CallTrace> trace);

  absl::StatusOr<std::shared_ptr<Context>> Find(const std::string& id) const;

  // Makes a context, unless `request_id` has made one that still exists.
  absl::StatusOr<std::shared_ptr<Context>> Add(std::vector<ContextInfo::Member> members,
                                               const std::string& request_id);
  absl::Status Remove(const std::string& id);

  // The members of all its contexts, the deleted ones that linger among them.
  size_t MemberCount() const;

  // Closes every context, refuses new ones with `cause`, and calls `closed` on any thread once all
  // their memory is cleared and freed. For the jobs' strand.
  void Close(const absl::Status& cause, std::function<void()> closed);

 private:
  struct Entry {
    std::shared_ptr<Context> context;
    std::string request_id;
  };
  struct Made {
    std::weak_ptr<Context> context;
    size_t members = 0;
  };

  size_t MemberCountLocked() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status NotFound(const std::string& id) const;

  const Device& device_;
  const uint32_t partition_;
  const size_t max_members_;
  mutable Mutex mutex_;
  Context::Family family_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  std::vector<Made> made_ ABSL_GUARDED_BY(mutex_);
  absl::Status closed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_CONTEXT_TABLE_H_
