#include "server/drivers/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "backends/host/channel.h"

namespace devbroker::server {
namespace {

constexpr std::chrono::seconds kTimeToDie(3);

// Which devices are shown is the daemon's decision, so a vendor's runtime must not hide any.
std::vector<char*> DriverEnvironment() {
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!absl::StartsWith(*variable, "ONEAPI_DEVICE_SELECTOR=")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

}  // namespace

absl::StatusOr<Child> StartChild(const std::filesystem::path& program) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "socketpair");
  }
  Child child{.socket = UniqueFd(ends[0])};
  const UniqueFd their_socket(ends[1]);
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "pipe");
  child.output.Reset(ends[0]);
  const UniqueFd their_output(ends[1]);
  fcntl(child.socket.get(), F_SETFL, O_NONBLOCK);
  fcntl(child.output.get(), F_SETFL, O_NONBLOCK);

  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  posix_spawn_file_actions_adddup2(&actions, their_output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, their_output.get(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, their_socket.get(), host::kChannelFd);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, host::kChannelFd + 1);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::string path = program.string();
  const std::array<char*, 2> arguments = {path.data(), nullptr};
  const int error = posix_spawn(&child.pid, path.c_str(), &actions, &attributes, arguments.data(),
                                DriverEnvironment().data());
  if (error != 0) return absl::ErrnoToStatus(error, absl::StrCat("can't run ", path));
  return child;
}

ChildExit EndChild(pid_t pid) {
  kill(-pid, SIGKILL);
  std::packaged_task<int()> reap([pid] {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
  });
  std::future<int> reaped = reap.get_future();
  std::thread reaper(std::move(reap));
  if (reaped.wait_for(kTimeToDie) == std::future_status::timeout) {
    reaper.detach();
    return {.description = absl::StrCat("its process ", pid, " is killed, but has yet to go"),
            .left_behind = true};
  }
  reaper.join();
  const int status = reaped.get();
  if (WIFEXITED(status)) {
    return {WEXITSTATUS(status), absl::StrCat("it exited with code ", WEXITSTATUS(status))};
  }
  return {.description = absl::StrCat("it ended with signal SIG", sigabbrev_np(WTERMSIG(status)))};
}

bool IsStopped(pid_t pid) {
  siginfo_t info = {};
  return waitid(P_PID, pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid;
}

}  // namespace devbroker::server
