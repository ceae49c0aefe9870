#ifndef DEVBROKER_SERVER_RPC_DECISION_WATCH_H_
#define DEVBROKER_SERVER_RPC_DECISION_WATCH_H_

#include <grpcpp/support/server_callback.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "devbroker/v1/decision.pb.h"
#include "server/rpc/seats.h"
#include "server/store/store.h"

namespace devbroker::server {

using WatchReactor = grpc::ServerWriteReactor<v1::WatchDecisionsResponse>;

struct WatchRequest {
  std::string owner;  // Who is following.
  DecisionFilter filter;
  std::optional<uint64_t> after_id;  // If absent, the newest decision.
};

// The WatchDecisions calls under way. Each costs the store a read for every commit, so their number
// is limited. It must outlive them. Thread-safe.
class DecisionWatches {
 public:
  using ToMessage = std::function<v1::Decision(const Decision&)>;

  DecisionWatches(Store& store, ToMessage to_message);

  // Serves one call, or ends it with the request's error.
  WatchReactor* Start(absl::StatusOr<WatchRequest> request);

 private:
  class Watch;

  Store& store_;
  const ToMessage to_message_;
  Seats seats_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_DECISION_WATCH_H_
