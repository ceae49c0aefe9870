#include "server/mps/control_daemon.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/clock/clock.h"
#include "server/mps/files.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kLongestCommand = absl::Seconds(10);
// For clients that have been told to end, and for the daemon itself.
constexpr absl::Duration kTimeToLeave = absl::Seconds(2);
constexpr uintmax_t kMaxLogBytes = uintmax_t{16} << 20;

// What NVIDIA's daemon makes in the pipe folder.
constexpr const char* kSocket = "control";
constexpr const char* kLongestSocket = "control_privileged";
constexpr const char* kPidFile = "nvidia-cuda-mps-control.pid";
constexpr std::array kPipeFiles = {kSocket, kLongestSocket, kPidFile, "control_lock", "log"};

// Whether `holds` comes true within `patience`.
template <typename Condition>
bool Await(const ControlProgram& program, absl::Duration patience, Condition holds) {
  const Instant due = After(std::chrono::steady_clock::now(), patience);
  while (!holds()) {
    if (std::chrono::steady_clock::now() >= due || !program.Pause()) return false;
  }
  return true;
}

absl::StatusOr<size_t> CountClients(const ControlProgram& program) {
  ASSIGN_OR_RETURN(const std::vector<pid_t> servers, program.Servers());
  size_t count = 0;
  for (const pid_t server : servers) {
    ASSIGN_OR_RETURN(const std::vector<pid_t> clients, program.ClientsOf(server));
    count += clients.size();
  }
  return count;
}

// Whether it has finished starting. Fails if it has given up.
absl::StatusOr<bool> ServerIsUp(const ControlProgram& program) {
  ASSIGN_OR_RETURN(const std::vector<pid_t> servers, program.Servers());
  if (servers.empty()) return Error(reason::kDriverError, "it ended");
  ASSIGN_OR_RETURN(const std::string state,
                   program.Ask(absl::StrCat("get_server_status ", servers.front())));
  return absl::StrContains(state, "ACTIVE");
}

}  // namespace

ControlDaemon::ControlDaemon(fs::path folder, fs::path log_dir, bool external, std::stop_token stop)
    : folder_(std::move(folder)),
      pipe_dir_(PipeDirIn(folder_)),
      log_dir_(std::move(log_dir)),
      record_(folder_ / "devices"),
      external_(external),
      stop_(std::move(stop)) {}

bool ControlDaemon::IsRunning() const { return IsBound(pipe_dir_ / kSocket); }

bool ControlDaemon::IsOurs() const { return ReadWords(record_).has_value(); }

bool ControlDaemon::Covers(const std::string& device) const {
  const std::optional<std::set<std::string>> devices = ReadWords(record_);
  return !devices || devices->contains(device);
}

absl::Status ControlDaemon::Provide(const std::set<std::string>& devices) {
  RETURN_IF_ERROR(Claim());
  TrimLogs();
  if (!IsRunning()) RETURN_IF_ERROR(Start(devices));
  const ControlProgram program = Program();
  ASSIGN_OR_RETURN(const std::vector<pid_t> servers, program.Servers());
  // A server would start with the first client, but only that client would learn if it can't.
  if (servers.empty() && !proven_ && IsOurs()) {
    const absl::Status status = StartServer(program);
    if (!status.ok()) {
      Quit().IgnoreError();  // The next try may be for other devices.
      return status;
    }
  }
  proven_ = true;
  return absl::OkStatus();
}

absl::Status ControlDaemon::Quit() {
  RETURN_IF_ERROR(Claim());
  const ControlProgram program = Program();
  // `quit` would wait for the clients, and turn new ones away meanwhile.
  absl::StatusOr<size_t> clients;
  Await(program, kTimeToLeave, [&] { return (clients = CountClients(program)).value_or(0) == 0; });
  RETURN_IF_ERROR(clients.status());
  if (*clients > 0) return Error(reason::kDriverError, "it still has ", Plural(*clients, "client"));
  RETURN_IF_ERROR(program.Ask("quit").status());
  if (!Await(program, kTimeToLeave, [this] { return !IsRunning(); })) {
    return Error(reason::kDriverError, "its control daemon has not quit");
  }
  spdlog::info("stopped the MPS control daemon");
  return WriteWords(record_, {});
}

absl::Status ControlDaemon::Claim() {
  if ((pipe_dir_ / kLongestSocket).native().size() >= sizeof(sockaddr_un::sun_path)) {
    return Error(reason::kDriverError, Quote(folder_.string()),
                 " is too long a path for the sockets of MPS; set mps_dir to a shorter one");
  }
  RETURN_IF_ERROR(SecureFolder(folder_, fs::perms{0755}));
  RETURN_IF_ERROR(SecureFolder(pipe_dir_, fs::perms{0755}));
  if (claim_.valid()) return absl::OkStatus();
  const fs::path lock = folder_ / "lock";
  UniqueFd claim(open(lock.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!claim.valid()) return absl::ErrnoToStatus(errno, "can't open " + Quote(lock.string()));
  if (flock(claim.get(), LOCK_EX | LOCK_NB) != 0) {
    return Error(reason::kDriverError, "another devbrokerd is using ", Quote(folder_.string()),
                 "; give each its own mps_dir");
  }
  claim_ = std::move(claim);
  return absl::OkStatus();
}

absl::Status ControlDaemon::Start(const std::set<std::string>& devices) {
  if (external_) {
    return Error(reason::kDriverError, "no MPS control daemon is running in ",
                 Quote(pipe_dir_.string()), "; start its service, since mps_external is set");
  }
  proven_ = false;
  RETURN_IF_ERROR(SecureFolder(log_dir_, fs::perms{0700}));
  // Anyone may lock what a dead daemon has left, and a new one would take that for a live one.
  for (const char* file : kPipeFiles) unlink((pipe_dir_ / file).c_str());
  RETURN_IF_ERROR(WriteWords(record_, devices));
  const ControlProgram program = Program();
  absl::Status status = program.Launch(devices, log_dir_);
  if (status.ok() && !Await(program, kTimeToLeave, [this] { return IsRunning(); })) {
    status = Error(reason::kDriverError, "the MPS control daemon ended as it started; see ",
                   Quote((log_dir_ / "control.log").string()));
  }
  if (status.ok()) {
    chmod((pipe_dir_ / kPidFile).c_str(), 0644);  // It comes writable by all.
    spdlog::info("started the MPS control daemon for {}", absl::StrJoin(devices, ", "));
    return status;
  }
  if (!IsRunning()) WriteWords(record_, {}).IgnoreError();
  if (geteuid() == 0) return status;
  return Error(reason::kDriverError, status.message(),
               "; only root can start MPS, so run devbrokerd as root, or have root run "
               "`CUDA_MPS_PIPE_DIRECTORY=",
               Printable(pipe_dir_.string()), " nvidia-cuda-mps-control -d -multiuser-server`");
}

absl::Status ControlDaemon::StartServer(const ControlProgram& program) const {
  RETURN_IF_ERROR(program.Ask(absl::StrCat("start_server -uid ", geteuid())).status());
  absl::StatusOr<bool> up;
  Await(program, deadline_, [&] { return (up = ServerIsUp(program)).value_or(true); });
  if (up.value_or(false)) return absl::OkStatus();
  return Error(reason::kDriverError, "the MPS server did not start (",
               up.ok() ? "it took over " + absl::FormatDuration(deadline_)
                       : std::string(up.status().message()),
               "); see ", Quote((log_dir_ / "server.log").string()));
}

// MPS logs every connection, and never rotates its logs.
void ControlDaemon::TrimLogs() const {
  for (const char* name : {"control.log", "server.log"}) {
    std::error_code error;
    const uintmax_t bytes = fs::file_size(log_dir_ / name, error);
    if (!error && bytes > kMaxLogBytes) fs::resize_file(log_dir_ / name, 0, error);
  }
}

ControlProgram ControlDaemon::Program() const {
  return {pipe_dir_, std::min(deadline_, kLongestCommand), stop_};
}

}  // namespace devbroker::server
