#include "client/cli/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <random>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/exit_code.h"

namespace devbroker::cli {
namespace {

namespace fs = std::filesystem;

std::atomic<const char*> remove_on_signal = nullptr;

void RemoveAndDie(int number) {
  if (const char* path = remove_on_signal.load()) unlink(path);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

// A signal that is ignored, as under nohup, stays so.
void CatchFatalSignals() {
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    struct sigaction old {};
    sigaction(number, nullptr, &old);
    if (old.sa_handler == SIG_DFL) std::signal(number, RemoveAndDie);
  }
}

// Where `path` leads, even if nothing is there yet. The caller has ruled out a loop.
fs::path FollowLinks(fs::path path) {
  for (std::error_code not_a_link;;) {
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / target;
  }
}

// /dev/null is left out: two streams that go there don't disturb each other.
bool IsStandardOutput(const struct stat& file) {
  struct stat out {};
  return !S_ISCHR(file.st_mode) && fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file.st_dev &&
         out.st_ino == file.st_ino;
}

absl::Status WriteFailed(absl::string_view name, int error) {
  return Error(error == EPIPE ? kPipeClosed : kWriteFailed, "can't write ", name, ": ",
               std::strerror(error));
}

}  // namespace

absl::Status WriteAll(int fd, absl::string_view name, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {  // Another program made the pipe non-blocking.
      pollfd writable{.fd = fd, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return WriteFailed(name, errno);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path) {
  std::unique_ptr<OutputFile> file(new OutputFile);
  RETURN_IF_ERROR(file->Open(path));
  if (isatty(file->fd_.get()) != 0) {
    return Error(kBadFile, "can't write ", file->name_,
                 ": it is a terminal; redirect it, or leave out -o to see the rows");
  }
  return file;
}

OutputFile::~OutputFile() {
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  remove_on_signal = nullptr;
}

absl::Status OutputFile::Open(const std::string& path) {
  name_ = path == "-" ? "standard output" : Quote(path);
  struct stat old {};
  const bool exists = path != "-" && stat(path.c_str(), &old) == 0;
  if (path != "-" && !exists) {
    return errno == ENOENT && !path.empty() ? OpenTemporary(path) : Unwritable(errno);
  }
  standard_output_ = !exists || IsStandardOutput(old);
  if (standard_output_ || !S_ISREG(old.st_mode)) {
    fd_.Reset(standard_output_ ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                               : open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    return fd_.valid() ? absl::OkStatus() : Unwritable(errno);
  }
  // A rename would replace a file that its owner has protected.
  if (access(path.c_str(), W_OK) != 0) return Unwritable(errno);
  RETURN_IF_ERROR(OpenTemporary(path));
  fchmod(fd_.get(), old.st_mode & ACCESSPERMS);  // Some file systems have no permissions.
  return absl::OkStatus();
}

absl::Status OutputFile::OpenTemporary(const std::string& path) {
  const fs::path destination = FollowLinks(path);
  std::random_device random;
  destination_ = destination;
  temporary_ =
      destination.parent_path() / absl::StrFormat(".devbroker-%08x%08x.tmp", random(), random());
  remove_on_signal = temporary_.c_str();
  CatchFatalSignals();
  fd_.Reset(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
  return fd_.valid() ? absl::OkStatus() : Unwritable(errno);
}

absl::Status OutputFile::Commit() {
  // A network file system can report a full disk as late as this.
  if (close(fd_.Release()) != 0) return WriteFailed(name_, errno);
  if (temporary_.empty()) return absl::OkStatus();
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) return WriteFailed(name_, errno);
  remove_on_signal = nullptr;
  temporary_.clear();
  return absl::OkStatus();
}

absl::Status OutputFile::Unwritable(int error) const {
  if (error == ENOSPC || error == EDQUOT) return WriteFailed(name_, error);
  return Error(kBadFile, "can't write ", name_, ": ", std::strerror(error));
}

}  // namespace devbroker::cli
