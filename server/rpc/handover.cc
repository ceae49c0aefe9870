#include "server/rpc/handover.h"

#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

constexpr absl::Duration kTimeToRetry = absl::Seconds(5);

}  // namespace

std::shared_ptr<Handovers::Attempt> Handovers::Begin(const LeaseRequest& request) {
  Key key(request.owner, request.request_id);
  if (!request.request_id.empty()) {
    const MutexLock lock(mutex_);
    const auto [found, added] = outcomes_.try_emplace(key);
    if (added) found->second.since = clock_.Now();
    ++found->second.attempts;
  }
  return std::make_shared<Attempt>(shared_from_this(), std::move(key));
}

void Handovers::End(const Key& key, const std::optional<Grant>& grant, bool told) {
  if (key.second.empty()) {
    if (grant && !told) Release(key, *grant);
    return;
  }
  const MutexLock lock(mutex_);
  Outcome& outcome = outcomes_.at(key);
  outcome.told |= told;
  if (grant && grant->time >= outcome.since) outcome.grant = grant;
  if (--outcome.attempts > 0) return;
  if (outcome.grant && !outcome.told) {
    if (outcome.grant->has_ttl) {
      clock_.Cancel(outcome.timer);
      outcome.timer = clock_.RunAt(After(clock_.Now(), kTimeToRetry),
                                   [self = shared_from_this(), key] { self->OnNoRetry(key); });
      return;
    }
    Release(key, *outcome.grant);
  }
  outcomes_.erase(key);
}

void Handovers::OnNoRetry(const Key& key) {
  // The lock keeps a retry from being given the lease just before it is released.
  const MutexLock lock(mutex_);
  const auto found = outcomes_.find(key);
  if (found == outcomes_.end()) return;
  const Outcome& outcome = found->second;
  if (outcome.attempts > 0 || outcome.timer.first > clock_.Now()) return;
  Release(key, *outcome.grant);
  outcomes_.erase(found);
}

void Handovers::Release(const Key& key, const Grant& grant) {
  spdlog::info("{} went away without hearing of {}", key.first, grant.lease_id);
  lessor_.End(Caller{key.first}, grant.lease_id, EndReason::kDisconnected,
              [](const absl::StatusOr<Lease>&) {});
}

}  // namespace devbroker::server
