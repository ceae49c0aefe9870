#ifndef DEVBROKER_SERVER_RPC_DRAIN_STREAM_H_
#define DEVBROKER_SERVER_RPC_DRAIN_STREAM_H_

#include <grpcpp/support/server_callback.h>

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/callback.h"
#include "base/mutex.h"
#include "devbroker/v1/admin.pb.h"
#include "server/health/warden.h"

namespace devbroker::server {

using DrainReactor = grpc::ServerWriteReactor<v1::DrainDeviceResponse>;

struct DrainRequest {
  CordonOrder order;  // With the device's id as the inventory spells it.
  std::optional<absl::Duration> deadline;
  std::function<void()> on_begun;  // Called once the drain is on disk, even if its call has ended.
};

// The DrainDevice calls under way. It must outlive them. Thread-safe.
class DrainStreams {
 public:
  DrainStreams(Warden& warden, Lessor& lessor) : warden_(warden), lessor_(lessor) {}

  // Serves one call, or ends it with the request's error.
  DrainReactor* Start(absl::StatusOr<DrainRequest> request);
  // Ends the calls that wait for the device, whose drain `admin` has called off.
  void CallOff(const std::string& device_id, const std::string& admin);

 private:
  class Stream;

  Warden& warden_;
  Lessor& lessor_;
  Mutex mutex_;
  // Each call's device, and how to end it.
  std::map<const Stream*, std::pair<std::string, Done>> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_DRAIN_STREAM_H_
