// A real daemon for one test.

#ifndef DEVBROKER_TESTS_E2E_DAEMON_PROCESS_H_
#define DEVBROKER_TESTS_E2E_DAEMON_PROCESS_H_

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace devbroker {

// Polls until `condition` holds. False if it still does not after half a minute.
bool Eventually(const std::function<bool()>& condition);

// Runs devbrokerd, from DEVBROKER_BUILD_DIR or the build that holds this program, in a temporary
// folder. Destruction ends it and removes the folder.
class DaemonProcess {
 public:
  DaemonProcess() = default;
  DaemonProcess(const DaemonProcess&) = delete;
  DaemonProcess& operator=(const DaemonProcess&) = delete;
  ~DaemonProcess();

  // From the next Start() on, `flag`, such as "--config", names a file that has `contents`.
  void SetFile(const std::string& flag, const std::string& contents) { files_[flag] = contents; }

  // Returns when the daemon is ready. After Stop(), it has the same address and state.
  absl::Status Start();
  void Stop(int signal);

  std::string address() const { return "unix:" + socket().string(); }
  std::filesystem::path socket() const { return folder_ / "devbroker.sock"; }
  std::filesystem::path token_socket() const { return folder_ / "tokens.sock"; }
  pid_t pid() const { return pid_; }
  std::string Log() const;

  // Returns when the serving drivers have stopped, so that jobs stay unfinished until the drivers
  // are resumed or killed. Each is false if no driver is serving.
  bool PauseDrivers() const;
  bool ResumeDrivers() const;
  bool KillDrivers() const;

 private:
  std::vector<pid_t> SignalDrivers(int signal) const;

  std::filesystem::path folder_;
  std::map<std::string, std::string> files_;
  pid_t pid_ = 0;
};

}  // namespace devbroker

#endif  // DEVBROKER_TESTS_E2E_DAEMON_PROCESS_H_
