#ifndef DEVBROKER_SERVER_DAEMON_HEALTH_REPORT_H_
#define DEVBROKER_SERVER_DAEMON_HEALTH_REPORT_H_

#include <map>
#include <string>

#include "base/mutex.h"
#include "server/health/warden.h"
#include "server/leases/lessor.h"
#include "server/rpc/rpc_server.h"

namespace devbroker::server {

// Keeps gRPC's health service in step with the disk and the devices. Thread-safe.
class HealthReport {
 public:
  HealthReport(RpcServer& rpc, const Lessor& lessor, const Warden& warden)
      : rpc_(rpc), lessor_(lessor), warden_(warden) {}

  void OnStoreChange(bool writable) { rpc_.SetServing(kLeaseServiceName, writable); }
  // For a change to the inventory, or to a device's state.
  void OnDeviceChange();

 private:
  RpcServer& rpc_;
  const Lessor& lessor_;
  const Warden& warden_;
  Mutex mutex_;
  // By name. gRPC can't forget one, so a device that has gone stays, as not serving.
  std::map<std::string, bool> reported_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_HEALTH_REPORT_H_
