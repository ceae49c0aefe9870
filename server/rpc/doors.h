#ifndef DEVBROKER_SERVER_RPC_DOORS_H_
#define DEVBROKER_SERVER_RPC_DOORS_H_

#include <cstdint>
#include <filesystem>
#include <vector>

#include "absl/time/time.h"
#include "server/access/certificates.h"
#include "server/rpc/address.h"
#include "server/rpc/peers.h"

namespace devbroker::server {

// How callers reach the daemon. None of it can change while that runs.
struct Doors {
  std::vector<ListenAddress> listen;
  std::filesystem::path token_socket;  // Empty for none.
  // TCP has exactly one of these two.
  TlsFiles tls;
  bool insecure = false;
  // With a TCP address, every client is pinged this often, and cut off if it takes as long again to
  // answer.
  absl::Duration tcp_keepalive = absl::Seconds(20);
  ConnectionLimits connections;
  // What gRPC may hold of messages that have yet to reach a handler.
  uint64_t transport_memory = uint64_t{1} << 30;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_DOORS_H_
