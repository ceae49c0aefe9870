#include "server/jobs/partition.h"

#include <set>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {

Partition::Partition(Lessor& lessor, Strand& strand, std::string lease_id, uint32_t index,
                     const Device& device, const Resources& resources,
                     std::shared_ptr<CallTrace> trace)
    : lessor_(lessor),
      strand_(strand),
      lease_id_(std::move(lease_id)),
      device_(device),
      trace_(std::move(trace)),
      budget_(resources.memory),
      sub_devices_(device.root().info.units, index, resources.units, *trace_),
      contexts_(device, index, resources.units, trace_) {}

void Partition::CreateContext(const std::vector<std::string>& member_ids,
                              const std::string& request_id, Callback<ContextInfo> created) {
  absl::StatusOr<std::shared_ptr<Context>> added = AddContext(member_ids, request_id);
  if (!added.ok()) return created(added.status());
  if (device_.simulated()) return created((*added)->info());
  strand_.Run([self = shared_from_this(), context = *std::move(added),
               created = std::move(created)] {
    context->Open(self->strand_, [self, info = context->info(), created](const auto& opened) {
      if (opened.ok()) return created(info);
      self->contexts_.Remove(info.id).IgnoreError();  // A retry of the request may have done so.
      created(opened.status());
    });
  });
}

void Partition::Enter(std::shared_ptr<Context> context, uint32_t member, Callback<Claim> claimed) {
  auto confirmed = [this, context = std::move(context), member,
                    claimed = std::move(claimed)](const absl::Status& active) {
    if (!active.ok()) return claimed(active);
    claimed(Claim{.context = context,
                  .options = {.member = member, .memory_limit = budget_.total()},
                  .budget = &budget_,
                  .sharers = contexts_.MemberCount()});
  };
  lessor_.ConfirmActive(lease_id_, strand_.Wrap(std::move(confirmed)));
}

void Partition::Close(const absl::Status& cause, std::function<void()> closed) {
  WhenAllEnd(schedule_.AbortAll(cause),
             [this, cause, closed = std::move(closed)] { contexts_.Close(cause, closed); });
}

absl::StatusOr<std::shared_ptr<Context>> Partition::AddContext(
    const std::vector<std::string>& member_ids, const std::string& request_id) {
  if (member_ids.empty()) return Error(reason::kBadRequest, "a context needs at least one member");
  std::set<std::string> seen;
  std::vector<ContextInfo::Member> members;
  for (const std::string& id : member_ids) {
    ASSIGN_OR_RETURN(SubDevice member, sub_devices_.Find(id));
    if (!seen.insert(id).second) {
      return Error(reason::kBadRequest, id.empty() ? "the partition" : id,
                   " is named twice among the context's members");
    }
    members.push_back({id, std::move(member.units)});
  }
  return contexts_.Add(std::move(members), request_id);
}

}  // namespace devbroker::server
