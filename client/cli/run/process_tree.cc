#include "client/cli/run/process_tree.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/cli/run/mps_clients.h"
#include "client/cli/run/proc_files.h"

namespace devbroker::cli {
namespace {

// Short enough that a `run` that is killed meanwhile still frees its units within a second.
constexpr absl::Duration kMpsPatienceBeforeSigterm = absl::Milliseconds(500);

// Fields of /proc/PID/stat, counted from the one after the name.
enum StatField : size_t {
  kState = 0,
  kParent = 1,
  kIgnoredSignals = 30,
  kCaughtSignals = 31,
  kArgumentsStart = 45,
  kArgumentsEnd = 46
};

// Empty if the process has gone.
std::vector<std::string> StatOf(pid_t process) {
  const std::string text = ReadKernelFile(absl::StrCat("/proc/", process, "/stat"));
  // The name is in brackets, and can have any character.
  std::vector<std::string> fields = WordsOf(text.substr(text.rfind(')') + 1));
  if (fields.size() <= kCaughtSignals) fields.clear();
  return fields;
}

uint64_t NumberOf(const std::string& field) {
  uint64_t number = 0;
  return absl::SimpleAtoi(field, &number) ? number : 0;
}

bool Survives(const std::vector<std::string>& fields, int signal) {
  constexpr std::array kHarmless = {SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP,
                                    SIGTTIN, SIGTTOU, SIGURG,  SIGWINCH};
  // These fields leave out the real-time signals.
  if (signal >= SIGRTMIN || std::ranges::count(kHarmless, signal) > 0) return true;
  const uint64_t handled = NumberOf(fields[kIgnoredSignals]) | NumberOf(fields[kCaughtSignals]);
  return ((handled >> (signal - 1)) & 1) != 0;
}

}  // namespace

struct ProcessTree::Process {
  pid_t pid = 0;
  pid_t parent = 0;
  bool survives_sigterm = false;
};

bool IsStopped(pid_t process) {
  // Its threads stop one by one, and its first may have ended.
  for (const int thread : NumberedEntries(absl::StrCat("/proc/", process, "/task"))) {
    const std::vector<std::string> fields = StatOf(thread);
    if (!fields.empty() && fields[kState] == "T") return true;
  }
  return false;
}

void RenameProcess(const char* name) {
  prctl(PR_SET_NAME, name);
  const std::vector<std::string> fields = StatOf(getpid());
  const auto start = reinterpret_cast<uintptr_t>(program_invocation_name);
  if (fields.size() <= kArgumentsEnd || start != NumberOf(fields[kArgumentsStart])) return;
  // This pads with zeros, and spares the last byte, which is one already.
  std::strncpy(program_invocation_name, name, NumberOf(fields[kArgumentsEnd]) - start - 1);
}

std::vector<ProcessTree::Process> ProcessTree::Scan() const {
  std::multimap<pid_t, Process> by_parent;
  for (const int pid : NumberedEntries("/proc")) {
    const std::vector<std::string> fields = StatOf(pid);
    if (fields.empty() || spared_.contains(pid)) continue;
    const auto parent = static_cast<pid_t>(NumberOf(fields[kParent]));
    by_parent.emplace(parent, Process{pid, parent, Survives(fields, SIGTERM)});
  }
  std::vector<Process> tree;
  const auto add_children = [&](pid_t parent) {
    while (auto child = by_parent.extract(parent)) tree.push_back(child.mapped());
  };
  add_children(getpid());
  for (size_t i = 0; i < tree.size(); ++i) add_children(tree[i].pid);
  return tree;
}

void ProcessTree::SpareChildren() {
  siginfo_t child{};
  // As a rule there is none, which saves reading all of /proc.
  if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0) return;
  for (const pid_t pid : Members()) spared_.insert(pid);
}

std::vector<pid_t> ProcessTree::Members() const {
  std::vector<pid_t> members;
  for (const Process& process : Scan()) members.push_back(process.pid);
  return members;
}

void ProcessTree::Signal(pid_t process, int number) const {
  if (!mps_pipes_.empty()) {
    const std::vector<std::string> fields = StatOf(process);
    if (!fields.empty() && !Survives(fields, number)) {
      TerminateMpsClients(mps_pipes_, {process}, kMpsPatienceBeforeSigterm);
    }
  }
  kill(process, number);
}

void ProcessTree::Terminate() {
  const bool first = terminated_.empty();
  std::vector<pid_t> targets;
  std::vector<pid_t> dying;
  for (const Process& process : Scan()) {
    if ((!first && process.parent != getpid()) || !terminated_.insert(process.pid).second) continue;
    targets.push_back(process.pid);
    if (!process.survives_sigterm) dying.push_back(process.pid);
  }
  TerminateMpsClients(mps_pipes_, dying, kMpsPatienceBeforeSigterm);
  for (const pid_t pid : targets) kill(pid, SIGTERM);
  for (const pid_t pid : targets) kill(pid, SIGCONT);
}

void ProcessTree::Kill(absl::Duration patience) {
  if (!std::exchange(killed_, true) && !mps_pipes_.empty()) {
    TerminateMpsClients(mps_pipes_, Members(), patience);
  }
  if (cgroup_) cgroup_->Kill();
  for (const pid_t pid : Members()) kill(pid, SIGKILL);
}

}  // namespace devbroker::cli
