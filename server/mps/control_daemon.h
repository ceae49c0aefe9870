#ifndef DEVBROKER_SERVER_MPS_CONTROL_DAEMON_H_
#define DEVBROKER_SERVER_MPS_CONTROL_DAEMON_H_

#include <filesystem>
#include <set>
#include <stop_token>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/unique_fd.h"
#include "server/mps/control_program.h"

namespace devbroker::server {

// The MPS control daemon of one folder, whether this process started it, an earlier one did, or an
// admin. It names devices as CUDA_VISIBLE_DEVICES does. For one thread.
class ControlDaemon {
 public:
  // `folder` is absolute. Nothing is touched until it is needed. If `external`, none is started.
  ControlDaemon(std::filesystem::path folder, std::filesystem::path log_dir, bool external,
                std::stop_token stop);

  static std::filesystem::path PipeDirIn(const std::filesystem::path& folder) {
    return folder / "pipe";
  }
  // What a server may take to start. One command gets less.
  void set_deadline(absl::Duration deadline) { deadline_ = deadline; }

  bool IsRunning() const;
  // Whether a broker started the one that is running. Any other is never stopped.
  bool IsOurs() const;
  // Its devices are fixed at its start. One that an admin started is taken to have them all.
  bool Covers(const std::string& device) const;

  // Sees to it that one is running and answers, and starts it for `devices` if none is.
  absl::Status Provide(const std::set<std::string>& devices);
  // Stops it, unless it still has a client after a moment.
  absl::Status Quit();

 private:
  // Secures the folders, and keeps any other broker out of them from then on.
  absl::Status Claim();
  absl::Status Start(const std::set<std::string>& devices);
  absl::Status StartServer(const ControlProgram& program) const;
  void TrimLogs() const;
  ControlProgram Program() const;

  const std::filesystem::path folder_;
  const std::filesystem::path pipe_dir_;
  const std::filesystem::path log_dir_;
  const std::filesystem::path record_;  // Lists the devices of one that is ours.
  const bool external_;
  const std::stop_token stop_;
  absl::Duration deadline_;
  UniqueFd claim_;
  bool proven_ = false;  // A server of the one that is running has started.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_MPS_CONTROL_DAEMON_H_
