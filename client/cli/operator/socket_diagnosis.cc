#include "client/cli/operator/socket_diagnosis.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "base/unique_fd.h"

namespace devbroker::cli {
namespace {

namespace fs = std::filesystem;

struct Cause {
  std::string message;
  std::string remedy;
  bool missing = false;
};

// "user 0, group 27, mode 0750".
std::string AccessOf(const fs::path& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return std::strerror(errno);
  return absl::StrFormat("user %d, group %d, mode %04o", file.st_uid, file.st_gid,
                         file.st_mode & 07777);
}

Cause ClosedFolder(const fs::path& path) {
  fs::path folder;
  for (const fs::path& name : path) {
    folder /= name;
    if (access(folder.c_str(), X_OK) != 0) break;
  }
  return {absl::StrCat("you can't enter the folder ", Quote(folder.string()), " (",
                       AccessOf(folder), ")"),
          "Join the folder's group and log in again, or have an admin open the folder with chmod."};
}

// The error of connecting, or 0.
int Knock(const std::string& path) {
  const UniqueFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  return fd.valid() && connect(fd.get(), generic, sizeof(address)) == 0 ? 0 : errno;
}

Cause CauseAt(const std::string& path, const absl::Status& failure) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) {
    if (errno == EACCES) return ClosedFolder(path);
    if (errno != ENOENT) return {std::strerror(errno), "Correct the address."};
    return {
        "there is no socket",
        "Start devbrokerd. If it listens elsewhere, set DEVBROKER_SERVER; in a container, mount "
        "the socket's folder.",
        /*missing=*/true};
  }
  if (!S_ISSOCK(file.st_mode)) {
    return {S_ISDIR(file.st_mode) ? "it is a folder, not a socket" : "it is a file, not a socket",
            "Correct the address; or move this aside, and start devbrokerd."};
  }
  switch (Knock(path)) {
    case ECONNREFUSED:
      return {"the socket is stale: nothing listens on it, as after a crash",
              "Start devbrokerd again, which replaces the socket. Its log says why it ended."};
    case EACCES:
    case EPERM:
      return {absl::StrCat("you are not permitted to use the socket (", AccessOf(path), ")"),
              "Have an admin let you write to it. devbrokerd opens its socket to all who can enter "
              "the folder, so a restart does that too."};
    default:
      return {absl::StrCat("something listens there, but gives no daemon's answer (",
                           failure.message(), ")"),
              "If devbrokerd is stopped or hung, continue or restart it. Otherwise another program "
              "has this path."};
  }
}

Cause CauseOf(const std::string& address, const absl::Status& failure) {
  if (!absl::IsUnavailable(failure)) {
    return {std::string(failure.message()), "Correct the address, or ask the daemon's admin."};
  }
  if (absl::IsUnauthenticated(failure) || absl::IsPermissionDenied(failure)) {
    return {std::string(failure.message()),
            "Give a valid token or certificate, or ask an admin for a role."};
  }
  if (const std::optional<std::string> path = SocketPathOf(address)) return CauseAt(*path, failure);
  return {std::string(failure.message()),
          "See that devbrokerd has this port in --listen, and that no firewall is in the way."};
}

}  // namespace

std::optional<std::string> SocketPathOf(const std::string& address) {
  absl::string_view path = address;
  if (!absl::ConsumePrefix(&path, "unix:") && !absl::StrContains(path, '/')) return std::nullopt;
  while (absl::StartsWith(path, "//")) path.remove_prefix(1);
  return std::string(path);
}

absl::StatusOr<Client> FindDaemon(const std::vector<std::string>& addresses, Findings& findings) {
  absl::StatusOr<Client> client;
  Findings missing;
  Findings broken;
  for (const std::string& address : addresses) {
    client = Client::Connect(address, {.retry_timeout = absl::ZeroDuration()});
    if (client.ok()) break;
    Cause cause = CauseOf(address, client.status());
    (cause.missing ? missing : broken)
        .push_back(
            {Level::kFault, "socket", address, std::move(cause.message), std::move(cause.remedy)});
  }
  for (Finding& finding : client.ok() || !broken.empty() ? broken : missing) {
    if (client.ok()) finding.level = Level::kWarning;
    findings.push_back(std::move(finding));
  }
  if (client.ok())
    findings.push_back({Level::kOk, "socket", client->address(), "a daemon answers"});
  return client;
}

}  // namespace devbroker::cli
