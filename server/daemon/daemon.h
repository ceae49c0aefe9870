#ifndef DEVBROKER_SERVER_DAEMON_DAEMON_H_
#define DEVBROKER_SERVER_DAEMON_DAEMON_H_

#include <memory>

#include "absl/status/statusor.h"
#include "server/clock/system_clock.h"
#include "server/daemon/settings.h"
#include "server/inventory/inventory.h"
#include "server/jobs/dispatcher.h"
#include "server/jobs/host_memory.h"
#include "server/leases/lessor.h"
#include "server/rpc/rpc_server.h"
#include "server/store/store.h"

namespace devbroker::server {

// Puts the daemon's parts together, and stops them in an order that is safe.
class Daemon {
 public:
  // Returns once the daemon is serving.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(const Settings& settings);

  Daemon(const Settings& settings, std::unique_ptr<Store> store, Recovered recovered,
         Inventory inventory);
  ~Daemon() { Stop(); }

  // Gives calls a moment to finish, ends the drivers and closes the store, in which leases stay.
  // Returns false if a client holds up gRPC's shutdown, and so would hold up the destructor.
  bool Stop();

 private:
  SystemClock clock_;
  const Inventory inventory_;
  HostMemory host_memory_;
  const std::unique_ptr<Store> store_;
  Lessor lessor_;
  Dispatcher dispatcher_;
  std::unique_ptr<RpcServer> rpc_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_DAEMON_H_
