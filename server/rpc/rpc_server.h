#ifndef DEVBROKER_SERVER_RPC_RPC_SERVER_H_
#define DEVBROKER_SERVER_RPC_RPC_SERVER_H_

#include <future>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/rpc/address.h"
#include "server/rpc/broker.h"
#include "server/rpc/peers.h"
#include "server/rpc/unix_listener.h"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace devbroker::server {

// Serves devbroker.v1, health and reflection.
class RpcServer {
 public:
  // TCP addresses are served without TLS.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(
      Broker broker, const std::vector<ListenAddress>& addresses);

  explicit RpcServer(Store& store);
  ~RpcServer();

  // Takes no new call, gives those under way `grace` to finish, and cancels the rest. Returns
  // false if gRPC is still held up a second later, by a write to a client that reads nothing. The
  // destructor then waits for as long as that client likes.
  bool Stop(absl::Duration grace);

 private:
  void HandOver(UniqueFd connection);

  Store& store_;
  Peers peers_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::unique_ptr<UnixListener>> listeners_;
  std::future<void> shutdown_;  // Last, so that it is waited for before the rest is destroyed.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_RPC_SERVER_H_
