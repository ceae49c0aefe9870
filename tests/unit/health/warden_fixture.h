// A warden with a real lessor and store, under a clock that tests move by hand.

#ifndef DEVBROKER_TESTS_UNIT_HEALTH_WARDEN_FIXTURE_H_
#define DEVBROKER_TESTS_UNIT_HEALTH_WARDEN_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "server/health/warden.h"
#include "server/leases/lessor.h"
#include "tests/unit/server/fixtures.h"

namespace devbroker::server {

// Polls for what other threads and processes bring about.
inline bool Eventually(const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + absl::Seconds(30);
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(1));
  }
  return true;
}

// Starts a call, which takes a callback, and waits for its result.
template <typename Result = absl::Status>
Result Await(const auto& start) {
  const auto promise = std::make_shared<std::promise<Result>>();
  start([promise](Result result) { promise->set_value(std::move(result)); });
  return promise->get_future().get();
}

class WardenFixture : public FolderTest {
 protected:
  using Kind = LeaseEvent::Kind;
  using State = DeviceHealth::State;

  void TearDown() override { Stop(); }

  void Start(Inventory inventory) {
    inventories_.push_back(std::move(inventory));
    Recovered recovered;
    store_ = Store::Open(folder_ / "state", "state.db", {}, recovered).value();
    lessor_ = std::make_unique<Lessor>(
        inventories_.back(), *store_, *clock_,
        Lessor::Options{.boot_id = "boot", .last_decision_id = recovered.last_decision_id},
        [](const auto&, const auto&, const auto& stopped) { stopped(); });
    warden_ = std::make_unique<Warden>(inventories_.back(), *lessor_, *store_, *clock_, policy_,
                                       recovered.devices);
    lessor_->Restore(std::move(recovered));
    warden_->Start();
  }

  // The time runs on, with none of the earlier timers.
  void Stop() {
    if (warden_ == nullptr) return;
    warden_->Stop();
    store_->Close();
    warden_ = nullptr;
    lessor_ = nullptr;
    store_ = nullptr;
    const Instant now = clock_->Now();
    clock_ = std::make_unique<ManualClock>();
    clock_->Skip(absl::FromChrono(now - clock_->Now()));
  }

  void Adopt(Inventory inventory) {
    inventories_.push_back(std::move(inventory));
    warden_->Adopt(inventories_.back());
    lessor_->Adopt(inventories_.back());
  }

  const Device& device(const std::string& id) const { return *inventories_.back().Find(id); }
  DeviceHealth HealthOf(const std::string& id) const { return warden_->HealthOf(device(id)); }
  bool Becomes(const std::string& id, State state) const {
    return Eventually([&] { return HealthOf(id).state == state; });
  }

  // One unit, with no TTL.
  absl::StatusOr<Lease> Acquire(const std::string& id, bool allow_closed = false) {
    const Part part{.selector = IdSelector{id}, .size = UnitCount{1}, .allow_closed = allow_closed};
    return Await<absl::StatusOr<Lease>>(
        [&](const auto& done) { lessor_->Acquire({.owner = "ann", .parts = {part}}, done); });
  }

  // Collects the lease's events from now on.
  void Watch(const Lease& lease) {
    lessor_->Watch({"ann"}, lease.record.id, /*tied=*/false, [this](const auto& event) {
      const MutexLock lock(mutex_);
      if (event.ok() && event->kind != Kind::kCurrent) heard_.push_back(event->kind);
    });
  }
  std::vector<Kind> AwaitEvents(size_t count) {
    std::vector<Kind> heard;
    Eventually([&] {
      const MutexLock lock(mutex_);
      heard = heard_;
      return heard.size() >= count;
    });
    return heard;
  }

  HealthPolicy policy_;
  std::unique_ptr<ManualClock> clock_ = std::make_unique<ManualClock>();
  std::deque<Inventory> inventories_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Lessor> lessor_;
  std::unique_ptr<Warden> warden_;

 private:
  Mutex mutex_;
  std::vector<Kind> heard_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_TESTS_UNIT_HEALTH_WARDEN_FIXTURE_H_
