#include "client/cli/run/guardian.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/worker.h"
#include "client/cli/run/launcher.h"
#include "client/cli/run/process_tree.h"
#include "client/cli/run/tenancy.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

using Clock = std::chrono::steady_clock;

// How often a tree that is being ended is looked at again.
constexpr int kEndingPollMs = 100;
// When the user is told of processes that SIGKILL has not ended.
constexpr std::chrono::seconds kStuckTime(10);
constexpr absl::Duration kMpsPatience = absl::Seconds(3);
// Once the front is killed, the units are to be free within a second.
constexpr absl::Duration kHurriedMpsPatience = absl::Milliseconds(400);

class Guardian {
 public:
  Guardian(const Charge& charge, Launcher launcher, pid_t job, UniqueFd changed)
      : charge_(charge),
        arguments_(charge.arguments),
        launcher_(std::move(launcher)),
        job_(job),
        changed_(std::move(changed)),
        tree_(CgroupOf(charge.cgroup, charge.front)),
        tenancy_(arguments_, {.on_change = [this] { eventfd_write(changed_.get(), 1); },
                              .on_news =
                                  [this](const std::string& text) {
                                    if (!arguments_.quiet) Write(text);
                                  }}) {}

  void Run() {
    while (Reap()) {
      if (exited_) BeginEnding();
      if (kill_time_) PressOn();
      Await();
    }
    if (tree_.cgroup()) {
      ReportMemoryKills();
      tree_.cgroup()->Remove();
    }
    if (const absl::Status ended = tenancy_.End(); !ended.ok()) Say(ended.message());
  }

 private:
  void Await() {
    std::array<pollfd, 3> waits = {{{.fd = charge_.signals.fd(), .events = POLLIN},
                                    {.fd = abandoned_ ? -1 : charge_.link.fd(), .events = POLLIN},
                                    {.fd = changed_.get(), .events = POLLIN}}};
    poll(waits.data(), waits.size(), kill_time_ ? kEndingPollMs : -1);
    // One that comes here was meant for `run`, as from `pkill`.
    while (const std::optional<signalfd_siginfo> signal = charge_.signals.Next()) {
      if (signal->ssi_signo != SIGCHLD) Signal(static_cast<int>(signal->ssi_signo));
    }
    if (waits[1].revents != 0) HearFront();
    if (eventfd_t count = 0; eventfd_read(changed_.get(), &count) == 0) FollowLease();
  }

  void HearFront() {
    const std::optional<Dispatch> dispatch = charge_.link.Receive();
    if (!dispatch) {
      abandoned_ = true;
      kill_time_ = Clock::now();
    } else if (dispatch->kind == Dispatch::Kind::kSignal || getpgid(launcher_.pid()) != job_) {
      Signal(dispatch->number);
    }
  }

  void Signal(int number) const {
    if (!exited_) tree_.Signal(launcher_.pid(), number);
  }

  void FollowLease() {
    if (kill_time_) return;
    const Tenancy::State state = tenancy_.state();
    if (launcher_.waiting() && state.grant) {
      const absl::Status& failure = state.grant->ok() ? state.lost : state.grant->status();
      if (failure.ok()) return Start(**state.grant);
      Say(failure.message());
      launcher_.Cancel();
    } else if (!launcher_.waiting() && !state.lost.ok()) {
      Say(absl::StrCat("ending the program, since its lease is lost: ", state.lost.message()));
      BeginEnding();
    }
  }

  void Start(Tenancy::Grant grant) {
    v1::ProgramSettings& settings = grant.settings;
    if (!arguments_.lease_id) {
      charge_.link.Send({.kind = Dispatch::Kind::kLease, .text = grant.lease.id()});
    }
    if (grant.lease.simulated()) {
      settings.add_advice("The lease's devices are simulated, so the program gets only variables.");
      settings.clear_cpus();
    } else if (!settings.cpus().empty()) {
      Confine(settings);
    }
    const auto& variables = settings.environment();
    if (const auto pipes = variables.find("CUDA_MPS_PIPE_DIRECTORY"); pipes != variables.end()) {
      tree_.UseMps(pipes->second);
      charge_.link.Send({.kind = Dispatch::Kind::kMpsPipes, .text = pipes->second});
    }
    if (arguments_.quiet) settings.clear_advice();
    launcher_.Start(settings);
  }

  // Adds advice if the limits are weaker than the user can expect.
  void Confine(v1::ProgramSettings& settings) {
    memory_limit_ = settings.host_memory_bytes();
    const absl::Status confined =
        tree_.cgroup() ? tree_.cgroup()->Confine(launcher_.pid(), settings.cpus(), memory_limit_)
                       : charge_.cgroup.status();
    if (confined.ok() && charge_.cgroup->memory) return;
    const bool asked = arguments_.host_memory || (arguments_.part.memory_bytes && !arguments_.cpus);
    if (!asked && (confined.ok() || !tree_.cgroup())) return;
    settings.add_advice(absl::StrCat(
        "No cgroup limits the program's memory: ",
        confined.ok() ? "the delegated one lacks the memory controller" : confined.message(), "."));
  }

  // Returns whether any process is left.
  bool Reap() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0) {
      if (exited_ || pid != launcher_.pid()) continue;
      exited_ = WIFEXITED(status) || WIFSIGNALED(status);
      if (!WIFCONTINUED(status)) {
        charge_.link.Send({.kind = Dispatch::Kind::kStatus, .number = status, .pid = pid});
      }
      // The front stops when the program does, and can't see it go on.
      if (!WIFSTOPPED(status) && getppid() == charge_.front) kill(charge_.front, SIGCONT);
    }
    return pid == 0;
  }

  void BeginEnding() {
    if (kill_time_) return;
    tree_.Terminate();
    kill_time_ = Clock::now() + absl::ToChronoNanoseconds(arguments_.grace);
  }

  void PressOn() {
    if (Clock::now() < *kill_time_) {
      if (exited_) tree_.Terminate();
      return;
    }
    if (!abandoned_ && !std::exchange(told_of_kill_, true)) {
      Say(absl::StrCat("killing ", exited_ ? "what the program left running" : "the program",
                       ", which has not ended within ", FormatRoughly(arguments_.grace),
                       " of SIGTERM"));
    }
    tree_.Kill(abandoned_ ? kHurriedMpsPatience : kMpsPatience);
    if (Clock::now() > *kill_time_ + kStuckTime && !std::exchange(told_of_stuck_, true)) {
      Say(
          absl::StrCat("the units stay taken until these processes are gone, which SIGKILL has not "
                       "ended: ",
                       absl::StrJoin(tree_.Members(), " ")));
    }
  }

  void ReportMemoryKills() {
    const uint64_t kills = tree_.cgroup()->MemoryKills();
    if (kills == 0) return;
    Say(absl::StrCat("the kernel killed ", kills, " of the program's processes for want of memory",
                     "; the lease's budget is ", FormatBytes(memory_limit_),
                     ", which --memory or --host-memory sets"));
  }

  void Say(absl::string_view sentence) {
    Write(absl::StrCat("devbroker: ", Printable(sentence), "\n"));
  }

  void Write(const std::string& text) {
    writer_.Post([text] { Console::Note(text); });
  }

  const Charge& charge_;
  const Arguments& arguments_;
  Launcher launcher_;
  const pid_t job_;  // The front's process group.
  const UniqueFd changed_;
  ProcessTree tree_;
  // A full pipe or a paused terminal must not hold up the ending of the program.
  Worker writer_;
  Tenancy tenancy_;

  uint64_t memory_limit_ = 0;
  std::optional<Clock::time_point> kill_time_;
  bool exited_ = false;
  bool abandoned_ = false;
  bool told_of_kill_ = false;
  bool told_of_stuck_ = false;
};

}  // namespace

std::optional<ProgramCgroup> CgroupOf(const absl::StatusOr<DelegatedCgroup>& parent, pid_t front) {
  return parent.ok() ? std::optional(ProgramCgroup(*parent, front)) : std::nullopt;
}

absl::Status Guard(const Charge& charge) {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
    return absl::ErrnoToStatus(errno, "can't become a subreaper");
  }
  UniqueFd changed(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!changed.valid()) return absl::ErrnoToStatus(errno, "can't make an eventfd");
  const pid_t job = getpgrp();
  ASSIGN_OR_RETURN(Launcher launcher, Launcher::Fork(charge.arguments.program, charge.inherited));
  // A mere process group of its own would keep the job's from ever counting as orphaned, and so a
  // stopped job from getting SIGHUP when its shell dies.
  setsid();
  RenameProcess("run-guardian");
  CloseAllBut({STDERR_FILENO, changed.get(), launcher.fd(), charge.signals.fd(), charge.link.fd(),
               charge.lifeline.fd()});
  Guardian(charge, std::move(launcher), job, std::move(changed)).Run();
  return absl::OkStatus();
}

}  // namespace devbroker::cli
