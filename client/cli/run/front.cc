// `run`, in the process that the user started: the front. To the shell it stands for the program,
// whose signals it passes on, and whose stops and exit it repeats. The guardian does the rest.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/exit_code.h"
#include "client/cli/run/guardian.h"
#include "client/cli/run/launcher.h"
#include "client/cli/run/process_tree.h"
#include "client/cli/run/tenancy.h"
#include "client/cli/run/witness.h"

namespace devbroker::cli {
namespace {

constexpr absl::Duration kMpsPatience = absl::Milliseconds(400);
constexpr absl::Duration kKillPause = absl::Milliseconds(10);

bool IsFromTerminal(const signalfd_siginfo& signal) {
  const auto number = static_cast<int>(signal.ssi_signo);
  return signal.ssi_code == SI_KERNEL &&
         (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGWINCH);
}

// A stop wipes a pending SIGCONT, and SIGCONT a pending stop.
bool IsStopOrContinuePending() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(std::array{SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT},
                             [&](int signal) { return sigismember(&pending, signal) == 1; });
}

// The stop is pending before the program is looked at, so any later SIGCONT undoes it.
void StopLike(pid_t program, int signal) {
  if (signal == SIGSTOP) signal = SIGTSTP;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  if (IsStopped(program)) {
    Admit(signal);
  } else {
    TakePending(signal);
  }
}

[[noreturn]] void ExitLike(int status) {
  if (!WIFSIGNALED(status)) _exit(WEXITSTATUS(status));
  prctl(PR_SET_DUMPABLE, 0);  // The only core dump should be the program's.
  std::signal(WTERMSIG(status), SIG_DFL);
  std::raise(WTERMSIG(status));
  Admit(WTERMSIG(status));
  // A container's first process can't signal itself.
  _exit(128 + WTERMSIG(status));
}

// Has the kernel continue this process, even if it is stopped, when the other end closes.
void WakeOnClose(const Link& lifeline) {
  fcntl(lifeline.fd(), F_SETOWN, getpid());
  fcntl(lifeline.fd(), F_SETSIG, SIGCONT);
  fcntl(lifeline.fd(), F_SETFL, O_ASYNC);
}

class Front {
 public:
  Front(const Arguments& arguments, Console& console) : arguments_(arguments), console_(console) {}

  // Gives the program's wait status.
  absl::StatusOr<int> Run() {
    const absl::StatusOr<DelegatedCgroup> cgroup = FindDelegatedCgroup();
    if (HasReason(cgroup.status(), reason::kBadRequest)) return cgroup.status();
    const InheritedSignals inherited = InheritedSignals::SetAside();
    ASSIGN_OR_RETURN(const SignalQueue signals, SignalQueue::Open());
    // The tree falls to this process if the guardian dies. A shell can have given it other
    // children.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    tree_.emplace(CgroupOf(cgroup, getpid())).SpareChildren();
    ASSIGN_OR_RETURN(witness_, Witness::Start());
    RETURN_IF_ERROR(StartGuardian(inherited, signals, cgroup));
    CloseAllBut({STDERR_FILENO, signals.fd(), witness_->fd(), link_.fd(), lifeline_.fd()});

    while (true) {
      std::array<pollfd, 2> waits = {
          {{.fd = signals.fd(), .events = POLLIN}, {.fd = link_.fd(), .events = POLLIN}}};
      poll(waits.data(), waits.size(), -1);
      while (const std::optional<signalfd_siginfo> signal = signals.Next()) {
        // An impatient user need not wait for the clearing up, which the guardian then hurries.
        if (status_ && (signal->ssi_signo == SIGINT || signal->ssi_signo == SIGTERM))
          return *status_;
        PassOn(*signal);
      }
      if (waits[1].revents != 0 && !HearGuardian()) return Conclude();
    }
  }

 private:
  absl::Status StartGuardian(const InheritedSignals& inherited, const SignalQueue& signals,
                             const absl::StatusOr<DelegatedCgroup>& cgroup) {
    ASSIGN_OR_RETURN(auto link, Link::Pair());
    ASSIGN_OR_RETURN(auto lifeline, Link::Pair());
    const Charge charge{arguments_, inherited,   signals,        cgroup,
                        getpid(),   link.second, lifeline.second};
    guardian_ = fork();
    if (guardian_ < 0) return absl::ErrnoToStatus(errno, "can't start a process");
    if (guardian_ == 0) {
      link.first.Close();
      const absl::Status guarded = Guard(charge);
      if (!guarded.ok()) console_.Report(guarded, /*json=*/false);
      _exit(guarded.ok() ? 0 : 1);
    }
    link_ = std::move(link.first);
    lifeline_ = std::move(lifeline.first);
    WakeOnClose(lifeline_);
    return absl::OkStatus();
  }

  void PassOn(const signalfd_siginfo& signal) const {
    const auto number = static_cast<int>(signal.ssi_signo);
    if (number == SIGCHLD) return;
    const bool to_group = witness_->Saw(number) || IsFromTerminal(signal);
    if (number == SIGCONT && std::cmp_equal(signal.ssi_pid, guardian_)) return;
    // When Ctrl-Z follows fg at once, it wipes the witness's SIGCONT. To pass this one on would
    // then undo the stop, so a later signal takes its place.
    if (number == SIGCONT && !to_group && IsStopOrContinuePending()) return;
    link_.Send({.kind = to_group ? Dispatch::Kind::kGroupSignal : Dispatch::Kind::kSignal,
                .number = number});
  }

  // Returns false once it has gone.
  bool HearGuardian() {
    const std::optional<Dispatch> dispatch = link_.Receive();
    if (!dispatch) return false;
    if (dispatch->kind == Dispatch::Kind::kLease) {
      acquired_ = dispatch->text;
    } else if (dispatch->kind == Dispatch::Kind::kMpsPipes) {
      tree_->UseMps(dispatch->text);
    } else if (WIFSTOPPED(dispatch->number)) {
      StopLike(dispatch->pid, WSTOPSIG(dispatch->number));
    } else {
      status_ = dispatch->number;
    }
    return true;
  }

  absl::StatusOr<int> Conclude() {
    int guardian_status = 0;
    waitpid(guardian_, &guardian_status, 0);
    if (guardian_status == 0 && status_) return *status_;
    TakeOver();
    if (status_) return *status_;
    return absl::AbortedError("the program was ended, since its guardian process has died");
  }

  // The lease is not tied to the guardian, and so has most of a TTL left for this.
  void TakeOver() {
    while (!tree_->Members().empty()) {
      tree_->Kill(kMpsPatience);
      absl::SleepFor(kKillPause);
      while (waitpid(-1, nullptr, WNOHANG | __WALL) > 0) {
      }
    }
    if (tree_->cgroup()) tree_->cgroup()->Remove();
    if (acquired_.empty()) return;
    const absl::Status released = ReleaseAfterRun(Connect(arguments_), acquired_);
    if (!released.ok()) console_.Report(released, /*json=*/false);
  }

  const Arguments& arguments_;
  Console& console_;
  std::unique_ptr<Witness> witness_;
  std::optional<ProcessTree> tree_;
  pid_t guardian_ = 0;
  Link link_;
  Link lifeline_;
  std::string acquired_;
  std::optional<int> status_;
};

}  // namespace

absl::Status RunProgram(const Arguments& arguments, Console& console) {
  // A misspelt name should not wait in line first.
  if (const std::optional<int> code = RefuseProgram(arguments.program.front())) _exit(*code);
  ASSIGN_OR_RETURN(const int status, Front(arguments, console).Run());
  ExitLike(status);
}

}  // namespace devbroker::cli
