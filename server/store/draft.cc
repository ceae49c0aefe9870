#include "server/store/draft.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "base/error.h"
#include "base/text.h"
#include "base/unique_fd.h"

namespace devbroker::server {
namespace {

absl::Status Failed(absl::string_view verb, const std::filesystem::path& path, int error) {
  return Error(reason::kStoreFailed, "can't ", verb, " ", Quote(path.string()), ": ",
               std::strerror(error));
}

// Any of the folders above may be new too. Those that the daemon can't write to are not its work.
absl::Status SyncFolderAndParents(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::path path = std::filesystem::canonical(folder, error);
  struct stat first {};
  if (error || stat(path.c_str(), &first) != 0) return Failed("find", folder, errno);
  for (;; path = path.parent_path()) {
    const UniqueFd fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status {};
    if (!fd.valid() || fstat(fd.get(), &status) != 0 || status.st_dev != first.st_dev ||
        access(path.c_str(), W_OK) != 0) {
      return absl::OkStatus();
    }
    // Some file systems have no such thing as syncing a folder.
    if (fsync(fd.get()) != 0 && errno != EINVAL) return Failed("sync", path, errno);
    if (path == path.root_path()) return absl::OkStatus();
  }
}

}  // namespace

Draft::Draft(const std::filesystem::path& folder) : file_(folder / ".draft.db") { Discard(); }

absl::Status Draft::Publish(const std::filesystem::path& name) {
  const UniqueFd fd(open(file_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd.valid() || fsync(fd.get()) != 0) return Failed("sync", file_, errno);
  if (struct stat status{}; lstat(name.c_str(), &status) == 0) return Failed("make", name, EEXIST);
  if (std::rename(file_.c_str(), name.c_str()) != 0) return Failed("make", name, errno);
  return SyncFolderAndParents(name.parent_path());
}

void Draft::Discard() {
  for (const char* suffix : {"", "-journal", "-wal", "-shm"}) {
    unlink((file_.string() + suffix).c_str());
  }
}

}  // namespace devbroker::server
