#ifndef DEVBROKER_SERVER_RPC_SOCKET_LISTENER_H_
#define DEVBROKER_SERVER_RPC_SOCKET_LISTENER_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "server/rpc/address.h"

namespace devbroker::server {

// Accepts connections until it is destroyed. Errors are BAD_REQUEST.
class SocketListener {
 public:
  // Gets each connection, non-blocking, on the listener's thread.
  using OnConnection = std::function<void(UniqueFd)>;

  // A Unix socket that any local user may use, and that is removed at the end. It replaces one that
  // a dead daemon left, but never a live one, nor any other file. `type` is such as SOCK_STREAM.
  static absl::StatusOr<std::unique_ptr<SocketListener>> OnPath(const std::filesystem::path& path,
                                                                int type,
                                                                OnConnection on_connection);
  // On each of the host's addresses that this machine has. A port of 0 is replaced by the real one.
  static absl::StatusOr<std::unique_ptr<SocketListener>> OnPort(TcpAddress& address,
                                                                OnConnection on_connection);

  SocketListener(std::filesystem::path path, std::vector<UniqueFd> sockets,
                 OnConnection on_connection);
  ~SocketListener();

 private:
  void Accept();

  const std::filesystem::path path_;  // Empty for TCP.
  const std::vector<UniqueFd> sockets_;
  const UniqueFd stop_;
  const OnConnection on_connection_;
  std::thread thread_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_SOCKET_LISTENER_H_
