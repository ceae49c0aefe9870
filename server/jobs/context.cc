#include "server/jobs/context.h"

#include <utility>

#include "base/text.h"

namespace devbroker::server {

void Context::Open(Strand& strand, Callback<std::shared_ptr<ContextProxy>> opened) {
  if (!closed_.ok()) return opened(closed_);
  if (auto pinned = proxy_ == nullptr ? nullptr : proxy_->Pinned())
    return opened(std::move(pinned));
  awaiting_open_.push_back(std::move(opened));
  if (awaiting_open_.size() > 1) return;
  std::vector<hal::UnitSet> members;
  members.reserve(info_.members.size());
  for (const ContextInfo::Member& member : info_.members) members.push_back(member.units);
  device_.driver->OpenContext(members, family_.budget_group,
                              strand.Wrap(std::bind_front(&Context::OnOpened, shared_from_this())));
}

void Context::OnOpened(const absl::StatusOr<std::shared_ptr<ContextProxy>>& proxy) {
  // An open context does not keep its driver from being idle, so it holds no pin.
  proxy_ = proxy.ok() ? (*proxy)->shared_from_this() : nullptr;
  if (proxy.ok() && family_.trace != nullptr) {
    family_.trace->Record({.name = "context",
                           .partition = info_.partition,
                           .context_id = info_.id,
                           .detail = Plural(info_.members.size(), "member")});
  }
  const auto waiters = std::exchange(awaiting_open_, {});
  if (!closed_.ok()) Close();
  for (const auto& opened : waiters) closed_.ok() ? opened(proxy) : opened(closed_);
}

void Context::Close(absl::Status cause) {
  closed_.Update(std::move(cause));
  if (!awaiting_open_.empty()) return;  // OnOpened() comes back here.
  const std::shared_ptr<LastCall> all_closed = std::move(family_.all_closed);
  if (proxy_ == nullptr) return;
  std::exchange(proxy_, nullptr)->Close([held = all_closed]() mutable { held = nullptr; });
}

CallObserver Context::Observer(uint32_t member, CallPurpose purpose) const {
  if (family_.trace == nullptr) return nullptr;
  return [trace = family_.trace, partition = info_.partition, context_id = info_.id,
          sub_device_id = info_.members[member].sub_device_id,
          purpose = std::move(purpose)](std::vector<DriverCall> calls) {
    for (DriverCall& call : calls) {
      const bool moves_buffer =
          purpose.kind != CallPurpose::Kind::kJob && (call.name == "read" || call.name == "write");
      const bool concerns_buffer = moves_buffer || call.name == "allocation";
      trace->Record({.name = std::move(call.name),
                     .partition = partition,
                     .context_id = context_id,
                     .sub_device_id = sub_device_id,
                     .job_id = purpose.job_id,
                     .buffer_id = concerns_buffer ? purpose.buffer_id : "",
                     .bytes = call.bytes,
                     .between_contexts = moves_buffer && purpose.kind == CallPurpose::Kind::kCopy,
                     .detail = std::move(call.kernel),
                     .repeats = call.repeats});
    }
  };
}

}  // namespace devbroker::server
