#ifndef DEVBROKER_CLIENT_CLI_RUN_PROCESS_TREE_H_
#define DEVBROKER_CLIENT_CLI_RUN_PROCESS_TREE_H_

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "client/cli/run/cgroup.h"

namespace devbroker::cli {

// Whether a signal has stopped the process.
bool IsStopped(pid_t process);

// Replaces this process's name and its whole command line, which would otherwise have the program's
// words. `pkill -f train.py` must not reach the processes that clear up after it.
void RenameProcess(const char* name);

// The descendants of this process. It must be a subreaper, so that none can leave the tree.
class ProcessTree {
 public:
  explicit ProcessTree(std::optional<ProgramCgroup> cgroup) : cgroup_(std::move(cgroup)) {}

  const std::optional<ProgramCgroup>& cgroup() const { return cgroup_; }

  // Leaves out this process's present children, and their descendants.
  void SpareChildren();

  // From now on, MPS gets to end a process's GPU work before a signal ends the process.
  void UseMps(std::string pipes) { mps_pipes_ = std::move(pipes); }

  // With those that have died and are not yet reaped.
  std::vector<pid_t> Members() const;

  // Sends a signal to one process.
  void Signal(pid_t process, int number) const;

  // Sends SIGTERM and SIGCONT: the first time to all, and later to orphans that have not had them.
  // So a process that cleans up can start others.
  void Terminate();

  // Sends SIGKILL to all. The first call waits for MPS, for at most `patience`. One that was being
  // forked can be missed, so call it until the tree is empty.
  void Kill(absl::Duration patience);

 private:
  struct Process;

  std::vector<Process> Scan() const;

  std::optional<ProgramCgroup> cgroup_;
  std::string mps_pipes_;
  std::set<pid_t> spared_;
  std::set<pid_t> terminated_;
  bool killed_ = false;
};

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_RUN_PROCESS_TREE_H_
