#ifndef DEVBROKER_SERVER_DRIVERS_CHILD_H_
#define DEVBROKER_SERVER_DRIVERS_CHILD_H_

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace devbroker::server {

// A driver program that has been started.
struct Child {
  pid_t pid = 0;
  UniqueFd socket;  // The daemon's end of the channel; non-blocking.
  UniqueFd output;  // The child's standard output and error; non-blocking.
};

// Starts `program` in a process group of its own, so that a terminal's Ctrl-C reaches only the
// daemon, and with none of the daemon's descriptors or signal settings.
absl::StatusOr<Child> StartChild(const std::filesystem::path& program);

struct ChildExit {
  int code = -1;  // If it exited by itself.
  std::string description;
  bool left_behind = false;
};

// Kills the child's process group, and waits until the child and so its memory are gone. One that
// is stuck in the kernel is left behind after a few seconds; it never runs its own code again.
ChildExit EndChild(pid_t pid);

// Whether a signal has stopped the child.
bool IsStopped(pid_t pid);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_CHILD_H_
