#include "server/store/state_file.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <string>
#include <system_error>

#include "base/error.h"
#include "base/text.h"
#include "server/store/draft.h"
#include "server/store/inspection.h"
#include "server/store/schema.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

using Access = Database::Access;
using std::filesystem::path;

absl::Status UseLog(Database& database) { return database.RunScript("PRAGMA journal_mode = WAL"); }

absl::Status Create(const path& file) {
  Draft draft(file.parent_path());
  {
    ASSIGN_OR_RETURN(Database database, Database::Open(draft.file()));
    RETURN_IF_ERROR(Migrate(database, 0, kFormatVersion));
    RETURN_IF_ERROR(UseLog(database));
  }
  return draft.Publish(file);
}

absl::StatusOr<Database> Connect(const path& file, Access access) {
  ASSIGN_OR_RETURN(Database database, Database::Open(file, access));
  RETURN_IF_ERROR(UseLog(database));
  // FULL syncs the log at every commit, which is what lets a commit survive a power loss.
  RETURN_IF_ERROR(database.RunScript(
      "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST"));
  // The log is emptied into the database at about 4 MiB, and cut back if a commit took it further.
  RETURN_IF_ERROR(
      database.RunScript("PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 4194304"));
  RETURN_IF_ERROR(database.QueryInteger("PRAGMA user_version").status());  // Opens the log.
  return database;
}

absl::StatusOr<Database> Connect(const path& file) {
  absl::StatusOr<Database> shared = Connect(file, Access::kShared);
  if (shared.ok()) return shared;
  // A full disk has no room for the log's index, and the holders of leases must still be served.
  ASSIGN_OR_RETURN(Database exclusive, Connect(file, Access::kExclusive));
  spdlog::warn("{}; going on, but no other program can read it until the next start",
               std::string(shared.status().message()));
  return exclusive;
}

bool SameBytes(const path& a, const path& b) {
  using Bytes = std::istreambuf_iterator<char>;
  std::ifstream first(a, std::ios::binary);
  std::ifstream second(b, std::ios::binary);
  return std::equal(Bytes(first), Bytes(), Bytes(second), Bytes());
}

// Returns the backup's name. An equal backup serves again, so failed starts do not fill the disk.
absl::StatusOr<path> BackUp(Database& database, const path& file, int64_t version) {
  Draft draft(file.parent_path());
  RETURN_IF_ERROR(database.Run("VACUUM INTO ?", draft.file().string()));
  std::error_code error;
  std::filesystem::permissions(draft.file(), std::filesystem::status(file, error).permissions(),
                               error);
  for (int number = 1;; ++number) {
    const path name = absl::StrCat(file.string(), ".v", version, ".backup",
                                   number == 1 ? "" : absl::StrCat(".", number));
    if (!std::filesystem::exists(name, error)) {
      RETURN_IF_ERROR(draft.Publish(name));
      return name;
    }
    if (std::filesystem::is_regular_file(name, error) && SameBytes(name, draft.file())) return name;
  }
}

absl::Status Upgrade(Database& database, const path& file, int64_t version) {
  const std::string name = Quote(file.string());
  const absl::StatusOr<path> backup = BackUp(database, file, version);
  if (!backup.ok()) {
    return Error(reason::kStoreFailed, name, " stays at format version ", version,
                 ", because it can't be backed up: ", backup.status().message());
  }
  if (const absl::Status status = Migrate(database, version, kFormatVersion); !status.ok()) {
    return Error(reason::kStoreFailed, name, " stays at format version ", version,
                 ", because it can't be migrated: ", status.message());
  }
  spdlog::info("{} is migrated from format version {} to {}; its backup is {}", name, version,
               kFormatVersion, Quote(backup->string()));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Database> OpenStateDatabase(const path& file) {
  ASSIGN_OR_RETURN(const int64_t version, InspectStateFile(file));
  if (version == 0) RETURN_IF_ERROR(Create(file));
  ASSIGN_OR_RETURN(Database database, Connect(file));
  // The log may end in a commit whose sync failed: the system still caches it, but will never write
  // it. Commits behind such a hole would be lost with the power, so the log starts afresh if it
  // can.
  database.RunScript("PRAGMA wal_checkpoint").IgnoreError();
  if (version != 0 && version < kFormatVersion) RETURN_IF_ERROR(Upgrade(database, file, version));
  return database;
}

}  // namespace devbroker::server
