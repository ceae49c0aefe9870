#include "server/daemon/termination_desk.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <set>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "server/drivers/process_facts.h"
#include "server/mps/control_program.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxRequestBytes = size_t{32} << 10;
constexpr int kMillisecondsToAsk = 500;
constexpr absl::Duration kDeadline = absl::Seconds(2);

absl::StatusOr<std::set<pid_t>> ReadPids(const UniqueFd& connection) {
  std::string request(kMaxRequestBytes, '\0');
  pollfd readable{connection.get(), POLLIN};
  poll(&readable, 1, kMillisecondsToAsk);
  request.resize(std::max<ssize_t>(recv(connection.get(), request.data(), request.size(), 0), 0));
  const absl::Status malformed =
      Error(reason::kBadRequest, "send pids between spaces and a line break, in one write");
  if (!request.ends_with('\n')) return malformed;
  std::set<pid_t> pids;
  for (const absl::string_view word : absl::StrSplit(request, ' ')) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(word, &pid) || pid <= 0) return malformed;
    pids.insert(pid);
  }
  return pids;
}

// The caller's processes are served even if the list also has others.
absl::Status Terminate(const UniqueFd& connection, const ControlProgram& program) {
  ASSIGN_OR_RETURN(const std::set<pid_t> pids, ReadPids(connection));
  ucred caller = {};
  socklen_t size = sizeof(caller);
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0) {
    return absl::ErrnoToStatus(errno, "can't tell who is calling");
  }
  std::set<pid_t> own;
  absl::Status refusal;
  for (const pid_t pid : pids) {
    const std::optional<ProcessFacts> process = FactsOf(pid);
    if (process && (process->uid == caller.uid || IsAdmin(caller.uid))) {
      own.insert(pid);
    } else {
      refusal = Error(reason::kNotAllowed, "you have no process ", pid);
    }
  }
  if (!own.empty()) RETURN_IF_ERROR(program.TerminateClients(own));
  return refusal;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SocketListener>> OpenTerminationDesk(
    const std::filesystem::path& pipe_dir) {
  return SocketListener::OnPath(
      pipe_dir / "terminate", SOCK_STREAM,
      [program = ControlProgram(pipe_dir, kDeadline)](const UniqueFd& connection) {
        const absl::Status status = Terminate(connection, program);
        const std::string answer = absl::StrCat(status.ok() ? "ok" : status.message(), "\n");
        send(connection.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
      });
}

}  // namespace devbroker::server
