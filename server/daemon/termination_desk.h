#ifndef DEVBROKER_SERVER_DAEMON_TERMINATION_DESK_H_
#define DEVBROKER_SERVER_DAEMON_TERMINATION_DESK_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "server/rpc/socket_listener.h"

namespace devbroker::server {

// A client of MPS that is killed in the middle of a kernel takes the others with it, unless its
// work is ended first, and MPS lets only root do that. This does it for any user's own processes,
// until the result is destroyed.
//
// It listens on the stream socket `terminate` in `pipe_dir`. A caller sends a line of pids, and is
// answered with the line "ok" once the processes are safe to kill, or else with the cause.
absl::StatusOr<std::unique_ptr<SocketListener>> OpenTerminationDesk(
    const std::filesystem::path& pipe_dir);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_TERMINATION_DESK_H_
