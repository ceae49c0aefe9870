#include "client/cli/run/witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/status_macros.h"
#include "client/cli/run/process_tree.h"
#include "client/cli/run/signals.h"

namespace devbroker::cli {
namespace {

constexpr int kStopCheckMs = 50;

// Linux signals a group's newest members first, so the witness has a signal before it is asked.
[[noreturn]] void Testify(const Link& link) {
  RenameProcess("run-witness");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  CloseAllBut({link.fd()});
  while (const std::optional<Dispatch> question = link.Receive()) {
    link.Send({.kind = TakePending(question->number) ? Dispatch::Kind::kGroupSignal
                                                     : Dispatch::Kind::kSignal});
  }
  _exit(0);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Witness>> Witness::Start() {
  ASSIGN_OR_RETURN(auto ends, Link::Pair());
  const pid_t pid = fork();
  if (pid < 0) return absl::ErrnoToStatus(errno, "can't start a process");
  if (pid == 0) Testify(ends.second);
  return std::make_unique<Witness>(pid, std::move(ends.first));
}

Witness::~Witness() {
  // If it has been reaped, its id may be another's.
  if (waitpid(pid_, nullptr, WNOHANG) != 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Witness::Saw(int signal) const {
  link_.Send({.number = signal});
  bool woken = false;
  for (pollfd answer = {.fd = link_.fd(), .events = POLLIN}; poll(&answer, 1, kStopCheckMs) == 0;) {
    // The group had SIGSTOP, and only this process has been continued.
    if (IsStopped(pid_)) woken = kill(pid_, SIGCONT) == 0;
  }
  const std::optional<Dispatch> answer = link_.Receive();
  return answer && answer->kind == Dispatch::Kind::kGroupSignal && !(woken && signal == SIGCONT);
}

}  // namespace devbroker::cli
