#ifndef DEVBROKER_TESTS_UNIT_SERVER_LESSOR_FIXTURE_H_
#define DEVBROKER_TESTS_UNIT_SERVER_LESSOR_FIXTURE_H_

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "server/leases/lessor.h"
#include "tests/unit/server/fixtures.h"
#include "tests/unit/server/stepped_store.h"

namespace devbroker::server {

// Receives a callback's value, and never blocks.
template <typename T>
class Answer {
 public:
  explicit Answer(SteppedStore& disk) : disk_(&disk) {}

  Callback<T> callback() const {
    return [value = value_](absl::StatusOr<T> given) {
      EXPECT_FALSE(value->has_value()) << "a second answer";
      *value = std::move(given);
    };
  }
  bool arrived() const { return value_->has_value(); }
  // These two first let the store commit all that it has.
  bool ready() const {
    disk_->Settle();
    return arrived();
  }
  absl::StatusOr<T> Get() const {
    if (ready()) return **value_;
    return absl::UnknownError("there is no answer yet");
  }

  Lessor::Ticket ticket = 0;

 private:
  SteppedStore* disk_;
  std::shared_ptr<std::optional<absl::StatusOr<T>>> value_ =
      std::make_shared<std::optional<absl::StatusOr<T>>>();
};

template <typename T>
std::string ReasonFor(const Answer<T>& answer) {
  return ReasonOf(answer.Get().status());
}
std::string MessageOf(const Answer<Lease>& answer);
// Of its first partition; or else the error.
std::string DeviceOf(const Answer<Lease>& answer);

using Kind = LeaseEvent::Kind;

struct Watcher {
  std::vector<Kind> kinds() const;

  Lessor::Ticket ticket = 0;
  std::shared_ptr<std::vector<LeaseEvent>> events = std::make_shared<std::vector<LeaseEvent>>();
};

inline Caller Ann() { return {"ann"}; }
// Of the device with that id, or with none, of the default one.
Part Units(uint32_t count, const std::string& device = "");
inline std::unique_ptr<Inventory> TwoGpus() { return MachineOf({{"cuda", "a"}, {"cuda", "b"}}); }

// The real lessor over a real database, with a clock, commits and a clean-up that the test
// controls. The machine is at first the GPU `cuda-a`, of 8 units.
class LessorTest : public FolderTest {
 protected:
  LessorTest() { Restart(MachineOf({{"cuda", "a"}})); }
  ~LessorTest() override { disk_.reset(); }

  // After a crash, which loses what is not committed. With no machine, that is unchanged.
  void Restart(std::unique_ptr<Inventory> machine = nullptr, size_t ended_to_keep = 100);
  void Adopt(std::unique_ptr<Inventory> machine);
  void SetPolicy(const Policy& policy);
  // Commits, moves the clock, runs the timers, and commits again.
  void Pass(int seconds);

  // By default the owner is Ann, and the TTL a day.
  Answer<Lease> Ask(LeaseRequest request);
  Lease Hold(LeaseRequest request) { return Ask(std::move(request)).Get().value(); }
  // For up to an hour.
  Answer<Lease> Wait(std::vector<Part> parts, int32_t priority = 0);
  // These two have a TTL of 30 seconds, and a label.
  Answer<Lease> Ask(uint32_t units, const std::string& request_id = "",
                    const std::string& owner = "ann");
  LeaseRecord Acquire(uint32_t units, const std::string& request_id = "") {
    return Ask(units, request_id).Get().value().record;
  }

  absl::StatusOr<Lease> Renew(const Caller& caller, const std::string& id);
  Answer<Lease> Release(const std::string& id, const Caller& caller = Ann());
  Answer<Loan> Borrow(const std::string& device = "");
  Watcher Watch(const std::string& id, bool tied = false);

  // These commit first.
  std::optional<EndReason> EndOf(const std::string& id);
  std::vector<Decision> Decisions();
  size_t FreeUnits();  // Of the first device.

  std::vector<std::unique_ptr<Inventory>> machines_;
  std::string boot_id_ = "first";
  Policy policy_;
  ManualClock clock_;
  std::unique_ptr<SteppedStore> disk_;
  std::unique_ptr<Lessor> lessor_;
  Lessor::StopWork stop_work_;  // If it is set, the next three are not used.
  absl::Status cause_;
  bool slow_to_stop_ = false;
  std::vector<std::function<void()>> stopping_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_TESTS_UNIT_SERVER_LESSOR_FIXTURE_H_
