#ifndef DEVBROKER_SERVER_HEALTH_WARDEN_H_
#define DEVBROKER_SERVER_HEALTH_WARDEN_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/callback.h"
#include "base/mutex.h"
#include "base/strand.h"
#include "server/clock/clock.h"
#include "server/health/health_policy.h"
#include "server/inventory/inventory.h"
#include "server/store/device_record.h"

namespace devbroker::server {

class DeviceBook;
class Lessor;
class Store;
class Ward;

struct DeviceHealth {
  // Numbered like devbroker.v1.DeviceState.
  enum class State : uint8_t { kReady = 1, kCordoned, kRecovering, kQuarantined };

  State state = State::kReady;  // The first that holds of quarantined, cordoned and recovering.
  std::string reason;           // Tells of all that hold.
};

// An admin's order to close a device.
struct CordonOrder {
  std::string device_id;
  std::string admin;
  std::string reason;  // If empty, an earlier cordon's stands.
};

// Owns the state of each device. It restarts drivers that fail, quarantines and probes devices that
// fail too often, keeps admins' cordons, and tells the lessor and the disk. Thread-safe.
//
// Start(), Adopt(), SetPolicy(), OnChange() and Stop() wait for their turn, so they are not for use
// in a callback. Stop the warden, the clock and the store before destroying any of them.
class Warden {
 public:
  // Closes the devices that `stored` names, so it comes before Lessor::Restore().
  Warden(const Inventory& inventory, Lessor& lessor, Store& store, Clock& clock,
         HealthPolicy policy, std::vector<DeviceRecord> stored);
  ~Warden();

  // Takes up the stored drains again. It comes after Lessor::Restore().
  void Start();
  // Watches the new inventory's drivers, and ends the processes of devices that have gone or
  // changed. It comes before Lessor::Adopt(). The earlier inventories must stay alive.
  void Adopt(const Inventory& inventory);
  void SetPolicy(HealthPolicy policy);
  // Stops every driver, waits until their calls have failed, and refuses further orders.
  void Stop();

  // `device` may belong to any inventory.
  DeviceHealth HealthOf(const Device& device) const;
  // Whether some visible device is not quarantined. False if there is none at all.
  bool AnyDeviceReady() const;
  // Calls `changed` now, and after each change to what those two say; one call at a time, on any
  // thread. It replaces the earlier one, and may be empty.
  void OnChange(std::function<void()> changed);

  // These answer once the change is on disk and in force, and change nothing if it can't be stored.
  // They fail with DEVICE_NOT_FOUND, but a cordon can be lifted while its device is away.
  void Cordon(CordonOrder order, Done done);
  // Ends the leases that are left after `deadline`, if there is one.
  void Drain(CordonOrder order, std::optional<absl::Duration> deadline, Done done);
  void Uncordon(std::string device_id, Done done);

 private:
  // What readers see, replaced whole at each change.
  struct Bulletin;

  void RunAndWait(const std::function<void()>& task);
  // These run on `strand_`.
  void Watch(const Inventory& inventory);
  void Close(const CordonOrder& order, bool drain, std::optional<Instant> deadline, Done done);
  void GiveNotice(const std::string& device_id);
  void Publish();

  Lessor& lessor_;
  Clock& clock_;

  // The lessor and the drivers call back, so they are called in order but under no lock.
  Strand strand_;
  const Inventory* inventory_;
  HealthPolicy policy_;
  const std::unique_ptr<DeviceBook> book_;
  std::map<std::string, std::unique_ptr<Ward>> wards_;  // By root id. None is ever removed.
  std::function<void()> changed_;
  bool stopped_ = false;

  mutable Mutex mutex_;
  std::shared_ptr<const Bulletin> bulletin_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_HEALTH_WARDEN_H_
