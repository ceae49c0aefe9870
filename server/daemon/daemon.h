#ifndef DEVBROKER_SERVER_DAEMON_DAEMON_H_
#define DEVBROKER_SERVER_DAEMON_DAEMON_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/access/audit.h"
#include "server/access/tokens.h"
#include "server/clock/system_clock.h"
#include "server/daemon/health_report.h"
#include "server/daemon/machine.h"
#include "server/daemon/rescanner.h"
#include "server/daemon/settings.h"
#include "server/drivers/surveyor.h"
#include "server/health/warden.h"
#include "server/inventory/inventory.h"
#include "server/jobs/dispatcher.h"
#include "server/jobs/host_memory.h"
#include "server/leases/lessor.h"
#include "server/metrics/metrics_server.h"
#include "server/mps/keeper.h"
#include "server/rpc/rpc_server.h"
#include "server/rpc/socket_listener.h"
#include "server/store/store.h"

namespace devbroker::server {

// Puts the daemon's parts together, gives them new settings and inventories, and stops them in an
// order that is safe. For one thread.
class Daemon {
 public:
  // Returns once the daemon is serving.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(const Settings& settings);

  // All that can fail to be found at the start.
  struct Findings {
    std::string boot_id;
    std::unique_ptr<Store> store;
    Recovered recovered;
    Machine machine;
    std::optional<AllowList> allow_list;
  };
  Daemon(const Settings& settings, Findings found);
  ~Daemon() { Stop(); }

  // Puts in force what can change while the daemon runs, and warns of other changes. After an
  // error, nothing has changed.
  absl::Status Reload(const Settings& settings);

  // Gives calls a moment to finish, ends the drivers and closes the store, in which leases stay.
  // Returns what would still hold up the destructor, if anything.
  std::optional<std::string> Stop();

 private:
  absl::Status Serve();
  absl::Status Rescan();
  // Rescans after `pause`, and ever more seldom, for as long as a driver can't list its devices.
  void RetryFailedDrivers(absl::Duration pause);
  absl::Status Apply(const Settings& settings);
  void OnMpsChange(const MpsByDevice& mps);
  // Moves to the inventory that the machine, the allow-list and MPS now make, if that is another.
  // Returns whether it is.
  bool Adopt() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The same after a reload or a rescan, either of which can change where MPS is wanted.
  void Reconsider() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OrderMps() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Settings at_start_;
  SystemClock clock_;

  // Keeps reloads, the adoption of rescans and the stop apart.
  Mutex mutex_;
  // `at_start_`, but with the `allow`, `mps`, `kubernetes` and `health` that are in force.
  Settings latest_ ABSL_GUARDED_BY(mutex_);
  Machine machine_ ABSL_GUARDED_BY(mutex_);
  std::optional<AllowList> allow_list_ ABSL_GUARDED_BY(mutex_);
  MpsByDevice mps_ ABSL_GUARDED_BY(mutex_);
  // The last is in force. Calls, leases and jobs may still point into the earlier ones.
  std::deque<Inventory> inventories_ ABSL_GUARDED_BY(mutex_);
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;

  HostMemory host_memory_;
  const std::unique_ptr<Store> store_;
  Lessor lessor_;
  Tokens tokens_;
  const Audit audit_{*store_, clock_};
  Dispatcher dispatcher_;
  Warden warden_;
  Surveyor surveyor_;
  std::unique_ptr<RpcServer> rpc_;
  std::unique_ptr<MetricsServer> metrics_;
  std::unique_ptr<SocketListener> termination_desk_;  // For the keeper's thread, while that runs.
  std::optional<HealthReport> health_;
  MpsKeeper mps_keeper_;
  Rescanner rescanner_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_DAEMON_H_
