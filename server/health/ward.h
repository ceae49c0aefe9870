#ifndef DEVBROKER_SERVER_HEALTH_WARD_H_
#define DEVBROKER_SERVER_HEALTH_WARD_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <string>

#include "base/strand.h"
#include "server/clock/clock.h"
#include "server/health/device_book.h"
#include "server/health/health_policy.h"
#include "server/inventory/inventory.h"
#include "server/leases/lessor.h"

namespace devbroker::server {

// One real root device in the warden's care: it answers its driver's faults with restarts, then
// with a quarantine and probes. All of it is for the warden's strand.
class Ward {
 public:
  // What the wards share. It all outlives them.
  struct Surroundings {
    Lessor& lessor;
    Clock& clock;
    Strand& strand;
    DeviceBook& book;
    const HealthPolicy& policy;
    std::function<void()> changed;  // Its state has.
  };

  Ward(Surroundings surroundings, const Device& device);

  // The fault that its driver is being restarted for, or nothing.
  const std::string& recovering_from() const { return recovering_from_; }

  // Follows the device to a new inventory. Null if it has gone.
  void MoveTo(const Device* device);
  void ApplyPolicy();
  // It does nothing more.
  void Dismiss() { Become(Phase::kAway); }

 private:
  enum class Phase : uint8_t { kServing, kQuarantined, kProbing, kAway };

  // Drops whatever the earlier phase was waiting for.
  void Become(Phase phase);
  void RunAfter(absl::Duration delay, std::function<void()> task);
  DriverLimits Limits() const;

  // Serves, or takes up a stored quarantine.
  void Resume();
  void OnFault(const absl::Status& fault);
  void OnStarted();
  // Bars the driver until the next probe.
  void Confine();
  void StartProbe();
  void OnProbed(const absl::Status& verdict);

  const Surroundings surroundings_;
  const Device* device_;  // As it was last listed.
  Phase phase_ = Phase::kAway;
  uint64_t turn_ = 0;  // Counts the calls of Become().
  Clock::Timer timer_;
  std::deque<Instant> faults_;  // Those within the policy's window.
  std::string recovering_from_;
  uint32_t failed_probes_ = 0;
  Instant confined_at_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_HEALTH_WARD_H_
