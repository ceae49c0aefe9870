#ifndef DEVBROKER_SERVER_RPC_HEALTH_SERVICE_H_
#define DEVBROKER_SERVER_RPC_HEALTH_SERVICE_H_

#include <functional>
#include <map>
#include <string>

#include "base/mutex.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "server/rpc/seats.h"

namespace devbroker::server {

// Serves grpc.health.v1, which needs no credential. gRPC's own service would keep any number of
// watchers. Thread-safe.
class HealthService final : public grpc::health::v1::Health::CallbackService {
 public:
  HealthService();

  void SetServing(const std::string& name, bool serving);
  // From now on nothing is serving. The watchers hear of that, and their calls end.
  void Dismiss();

 private:
  using Request = grpc::health::v1::HealthCheckRequest;
  using Response = grpc::health::v1::HealthCheckResponse;
  class Watcher;

  grpc::ServerUnaryReactor* Check(grpc::CallbackServerContext* context, const Request* request,
                                  Response* response) override;
  grpc::ServerWriteReactor<Response>* Watch(grpc::CallbackServerContext* context,
                                            const Request* request) override;

  Response::ServingStatus StatusOf(const std::string& name);
  void TellWatchers();

  Seats seats_;
  Mutex mutex_;
  std::map<std::string, bool> serving_ ABSL_GUARDED_BY(mutex_) = {{"", true}};
  // Each is told whether it is dismissed, and then reads the status for itself.
  std::map<const Watcher*, std::function<void(bool)>> watchers_ ABSL_GUARDED_BY(mutex_);
  bool dismissed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_HEALTH_SERVICE_H_
