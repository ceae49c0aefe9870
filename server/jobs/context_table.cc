#include "server/jobs/context_table.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

// Each member costs the driver a thread and some working memory, so a partition may have them in
// proportion to its size.
constexpr size_t kMembersPerUnit = 8;

uint64_t NewBudgetGroup() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

ContextTable::ContextTable(const Device& device, uint32_t partition, const hal::UnitSet& units,
                           std::shared_ptr<CallTrace> trace)
    : device_(device),
      partition_(partition),
      max_members_(kMembersPerUnit * units.size()),
      family_{NewBudgetGroup(), std::move(trace), std::make_shared<LastCall>()} {
  const auto context =
      std::make_shared<Context>(device, ContextInfo{"", partition, {{"", units}}}, family_);
  entries_[""] = {context};
  made_.push_back({context, 1});
}

absl::StatusOr<std::shared_ptr<Context>> ContextTable::Find(const std::string& id) const {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return NotFound(id);
  return found->second.context;
}

absl::StatusOr<std::shared_ptr<Context>> ContextTable::Add(std::vector<ContextInfo::Member> members,
                                                           const std::string& request_id) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(closed_);
  for (const auto& [id, entry] : entries_) {
    if (request_id.empty() || entry.request_id != request_id) continue;
    constexpr auto kId = &ContextInfo::Member::sub_device_id;
    if (std::ranges::equal(entry.context->info().members, members, {}, kId, kId))
      return entry.context;
    return Error(reason::kBadRequest, "the request id ", Quote(request_id),
                 " is that of a context with other members; use a new one");
  }
  std::erase_if(made_, [](const Made& made) { return made.context.expired(); });
  if (MemberCountLocked() + members.size() > max_members_) {
    return Error(reason::kLimitExceeded, "this partition's contexts can have ", max_members_,
                 " members in all, and they have ", MemberCountLocked(),
                 "; delete a context, and the buffers whose data is only there");
  }
  const auto context = std::make_shared<Context>(
      device_, ContextInfo{RandomId("context"), partition_, std::move(members)}, family_);
  entries_[context->info().id] = {context, request_id};
  made_.push_back({context, context->info().members.size()});
  return context;
}

absl::Status ContextTable::Remove(const std::string& id) {
  if (id.empty()) {
    return Error(reason::kBadRequest, "name a context; the default one ends only with its lease");
  }
  decltype(entries_)::node_type removed;  // May close its context, after the lock is released.
  const MutexLock lock(mutex_);
  removed = entries_.extract(id);
  if (removed.empty()) return NotFound(id);
  removed.mapped().context->MarkDeleted();
  return absl::OkStatus();
}

size_t ContextTable::MemberCount() const {
  const MutexLock lock(mutex_);
  return MemberCountLocked();
}

void ContextTable::Close(const absl::Status& cause, std::function<void()> closed) {
  std::shared_ptr<LastCall> all_closed;
  std::vector<Made> made;
  {
    const MutexLock lock(mutex_);
    closed_ = cause;
    all_closed = std::move(family_.all_closed);
    made = made_;
  }
  all_closed->Set(std::move(closed));
  for (const Made& one : made) {
    if (const std::shared_ptr<Context> context = one.context.lock()) context->Close(cause);
  }
}

size_t ContextTable::MemberCountLocked() const {
  size_t count = 0;
  for (const Made& made : made_) count += made.context.expired() ? 0 : made.members;
  return count;
}

absl::Status ContextTable::NotFound(const std::string& id) const {
  return Error(reason::kContextNotFound, "partition ", partition_, " of the lease has no context ",
               Quote(id),
               "; it is another partition's, was deleted, or was lost when the daemon restarted");
}

}  // namespace devbroker::server
