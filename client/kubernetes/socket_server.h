// gRPC on the Unix sockets in the kubelet's folder.

#ifndef DEVBROKER_CLIENT_KUBERNETES_SOCKET_SERVER_H_
#define DEVBROKER_CLIENT_KUBERNETES_SOCKET_SERVER_H_

#include <grpcpp/channel.h>
#include <grpcpp/server.h>

#include <filesystem>
#include <memory>

#include "absl/status/status.h"

namespace devbroker::kube {

// Serves one service, which must outlive it. Its socket is removed on destruction.
class SocketServer {
 public:
  SocketServer(std::filesystem::path path, grpc::Service& service);
  SocketServer(const SocketServer&) = delete;
  SocketServer& operator=(const SocketServer&) = delete;
  ~SocketServer() { Stop(); }

  // False once its socket has been deleted, as a kubelet does when it starts.
  bool serving() const;
  // Starts afresh, unless it is serving.
  absl::Status Serve();
  const std::filesystem::path& path() const { return path_; }

 private:
  void Stop();

  const std::filesystem::path path_;
  grpc::Service& service_;
  std::unique_ptr<grpc::Server> server_;
};

// A new connection. An old one would be slow to notice that the kubelet is back.
std::shared_ptr<grpc::Channel> ConnectToKubelet(const std::filesystem::path& socket);

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_SOCKET_SERVER_H_
