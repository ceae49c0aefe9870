#ifndef DEVBROKER_SERVER_MPS_KEEPER_H_
#define DEVBROKER_SERVER_MPS_KEEPER_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "server/clock/clock.h"
#include "server/health/health_policy.h"
#include "server/inventory/inventory.h"
#include "server/mps/choice.h"
#include "server/mps/control_daemon.h"

namespace devbroker::server {

class Lessor;
class Vacancy;

// Where the keeper has its files. All are absolute.
struct MpsPlaces {
  std::filesystem::path folder;   // Users' programs reach MPS here.
  std::filesystem::path log_dir;  // The control daemon's.
  std::filesystem::path record;   // Lists the devices that MPS serves, for the next daemon.
  bool external = false;          // The control daemon is another service's to start.
};

// How the last daemon left MPS, which is how its leases know it.
MpsByDevice RecallMps(const MpsPlaces& places);

// Brings MPS to the devices that should have it, and takes it from the others, each at a moment
// when it has no lease. It watches the control daemon, and starts it again. All that can wait is
// done on a thread of its own. For a simulated inventory it starts nothing. Thread-safe.
class MpsKeeper {
 public:
  // Has the lessor adopt an inventory with these states before it returns.
  using Announce = std::function<void(const MpsByDevice&)>;

  // The lessor's inventory has RecallMps(places). Nothing changes until the first Order().
  MpsKeeper(MpsPlaces places, Lessor& lessor, Announce announce);
  ~MpsKeeper() { Stop(); }

  // Call it when either has changed, or the inventory has. It does not wait.
  void Order(MpsChoice choice, HealthPolicy policy);
  // Waits until the orders so far have been acted on as far as they can be now, or `patience` is
  // up.
  void AwaitOrders(absl::Duration patience);
  // Leaves MPS running. Not for use in `announce`.
  void Stop();

 private:
  using Ids = std::set<std::string>;

  // These run on `thread_`. The first returns false when it is time to end.
  bool AwaitTurn();
  void TakeTurn();
  void Watch();
  void SwitchOff();
  void SwitchOn();
  // Restarts the control daemon with more devices, if all that it serves can be vacated.
  void Widen(Vacancy& vacancy, Ids& vacant);
  void QuitIfUnused();
  // Has a control daemon run and answer, or else takes MPS from every device.
  bool Provide();
  void Fail(const absl::Status& failure);
  void BackOff();
  void Serve(Ids ids);
  // Tells the drivers and the daemon how things stand.
  void Publish();
  Mps StateOf(const std::string& id) const;
  bool Covers(const std::string& id) const;

  const MpsPlaces places_;
  const std::filesystem::path pipe_dir_;
  Lessor& lessor_;
  const Announce announce_;
  const bool simulated_;
  std::stop_source stop_;

  // For `thread_` alone.
  ControlDaemon daemon_;
  HealthPolicy policy_;
  Ids wanted_;
  Ids served_;
  Ids joined_;  // Their drivers are clients of MPS.
  MpsByDevice announced_;
  absl::Status failure_;  // While there is one, nothing is served.
  bool starting_ = false;
  bool may_be_running_ = true;
  uint32_t setbacks_ = 0;  // In a row.
  Instant retry_at_;
  Instant ask_at_;  // When the control daemon is next asked whether it is well.

  Mutex mutex_;
  Condition changed_;
  MpsChoice ordered_choice_ ABSL_GUARDED_BY(mutex_);
  HealthPolicy ordered_policy_ ABSL_GUARDED_BY(mutex_);
  // How many orders have been given, read by the thread, and acted on.
  uint64_t given_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t read_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t done_ ABSL_GUARDED_BY(mutex_) = 0;
  std::thread thread_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_MPS_KEEPER_H_
