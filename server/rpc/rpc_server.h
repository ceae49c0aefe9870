#ifndef DEVBROKER_SERVER_RPC_RPC_SERVER_H_
#define DEVBROKER_SERVER_RPC_RPC_SERVER_H_

#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/rpc/broker.h"
#include "server/rpc/companions.h"
#include "server/rpc/doors.h"
#include "server/rpc/gate.h"
#include "server/rpc/peers.h"
#include "server/rpc/socket_listener.h"

namespace grpc {
class Server;
class ServerCredentials;
class Service;
namespace experimental {
class ExternalConnectionAcceptor;
}
}  // namespace grpc

namespace devbroker::server {

class HealthService;
class JobSessions;
class LocalJobs;

inline constexpr const char* kLeaseServiceName = "devbroker.v1.LeaseService";
inline constexpr const char* kJobServiceName = "devbroker.v1.JobService";

// Serves devbroker.v1, health and reflection.
class RpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(const Broker& broker, const Doors& doors,
                                                          Gate::Rules rules);

  RpcServer(Broker broker, const Doors& doors, Gate::Rules rules);
  ~RpcServer();

  void SetRules(Gate::Rules rules) { gate_.SetRules(std::move(rules)); }

  // What gRPC's health service says of `name`, until Stop(). The daemon's own services start as
  // serving. Thread-safe.
  void SetServing(const std::string& name, bool serving);

  // Takes no new call, ends those that only wait, gives the others `grace` to finish, and cancels
  // the rest. Returns false if gRPC is still held up a second later, by a write to a client that
  // reads nothing. The destructor then waits for as long as that client likes.
  bool Stop(absl::Duration grace);

 private:
  absl::Status Listen(const Doors& doors);
  absl::Status ListenOnPath(const std::filesystem::path& path, Door door);
  void HandOver(Door door, UniqueFd connection);

  const Broker broker_;
  Peers peers_;
  Gate gate_;
  const std::unique_ptr<JobSessions> job_sessions_;
  Companions companions_;
  const std::unique_ptr<LocalJobs> local_jobs_;
  const std::unique_ptr<HealthService> health_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::shared_ptr<grpc::ServerCredentials> tcp_credentials_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> tcp_acceptor_;
  std::vector<std::unique_ptr<SocketListener>> listeners_;
  std::future<void> shutdown_;  // Last, so that it is waited for before the rest is destroyed.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_RPC_SERVER_H_
