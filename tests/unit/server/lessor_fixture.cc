#include "tests/unit/server/lessor_fixture.h"

#include <utility>

namespace devbroker::server {

std::string MessageOf(const Answer<Lease>& answer) {
  return std::string(answer.Get().status().message());
}

std::string DeviceOf(const Answer<Lease>& answer) {
  const absl::StatusOr<Lease> lease = answer.Get();
  return lease.ok() ? lease->record.partitions.at(0).device : MessageOf(answer);
}

std::vector<Kind> Watcher::kinds() const {
  std::vector<Kind> kinds;
  kinds.reserve(events->size());
  for (const LeaseEvent& event : *events) kinds.push_back(event.kind);
  return kinds;
}

Part Units(uint32_t count, const std::string& device) {
  Part part;
  part.size = UnitCount{count};
  if (!device.empty()) part.selector = IdSelector{device};
  return part;
}

void LessorTest::Restart(std::unique_ptr<Inventory> machine, size_t ended_to_keep) {
  disk_.reset();
  clock_.ForgetTimers();
  if (machine != nullptr) machines_.push_back(std::move(machine));
  policy_.trace = TraceLevel::kOff;
  Recovered recovered;
  disk_ = std::make_unique<SteppedStore>(folder_, Retention(), recovered);
  lessor_ = std::make_unique<Lessor>(
      *machines_.back(), disk_->store(), clock_,
      Lessor::Options{boot_id_, recovered.last_decision_id, ended_to_keep, policy_},
      [this](const std::string& id, const absl::Status& cause, std::function<void()> stopped) {
        if (stop_work_) return stop_work_(id, cause, std::move(stopped));
        cause_ = cause;
        slow_to_stop_ ? stopping_.push_back(std::move(stopped)) : stopped();
      });
  lessor_->Restore(std::move(recovered));
  disk_->Settle();
}

void LessorTest::Adopt(std::unique_ptr<Inventory> machine) {
  lessor_->Adopt(*machines_.emplace_back(std::move(machine)));
}

void LessorTest::SetPolicy(const Policy& policy) {
  policy_ = policy;
  lessor_->SetPolicy(policy);
}

void LessorTest::Pass(int seconds) {
  disk_->Settle();
  clock_.Advance(absl::Seconds(seconds));
  disk_->Settle();
}

Answer<Lease> LessorTest::Ask(LeaseRequest request) {
  if (request.owner.empty()) request.owner = "ann";
  if (!request.ttl) request.ttl = absl::Hours(24);
  Answer<Lease> lease(*disk_);
  lease.ticket = lessor_->Acquire(std::move(request), lease.callback());
  return lease;
}

Answer<Lease> LessorTest::Wait(std::vector<Part> parts, int32_t priority) {
  return Ask({.parts = std::move(parts), .wait = absl::Hours(1), .priority = priority});
}

Answer<Lease> LessorTest::Ask(uint32_t units, const std::string& request_id,
                              const std::string& owner) {
  return Ask({owner, {Units(units)}, absl::Seconds(30), request_id, {{"team", "a'b"}}});
}

absl::StatusOr<Lease> LessorTest::Renew(const Caller& caller, const std::string& id) {
  const Answer<Lease> renewed(*disk_);
  lessor_->Renew(caller, id, renewed.callback());
  return renewed.Get();
}

Answer<Lease> LessorTest::Release(const std::string& id, const Caller& caller) {
  Answer<Lease> ended(*disk_);
  lessor_->End(caller, id, EndReason::kReleased, ended.callback());
  return ended;
}

Answer<Loan> LessorTest::Borrow(const std::string& device) {
  Answer<Loan> loan(*disk_);
  loan.ticket = lessor_->Borrow({"ann", Units(1, device).selector}, loan.callback());
  return loan;
}

Watcher LessorTest::Watch(const std::string& id, bool tied) {
  Watcher watcher;
  watcher.ticket =
      lessor_->Watch(Ann(), id, tied, [events = watcher.events](absl::StatusOr<LeaseEvent> event) {
        if (event.ok()) events->push_back(*std::move(event));
      });
  return watcher;
}

std::optional<EndReason> LessorTest::EndOf(const std::string& id) {
  disk_->Settle();
  const std::optional<LeaseEnd> end = lessor_->Get(id).value().record.end;
  return end ? std::optional(end->reason) : std::nullopt;
}

std::vector<Decision> LessorTest::Decisions() {
  const Answer<std::vector<Decision>> found(*disk_);
  disk_->store().FindDecisions({.limit = 1000}, found.callback());
  return found.Get().value();
}

size_t LessorTest::FreeUnits() {
  disk_->Settle();
  return lessor_->NotLeased().at(0).second.units.size();
}

}  // namespace devbroker::server
