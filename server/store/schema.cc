#include "server/store/schema.h"

#include <array>
#include <cstdint>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr int64_t kApplicationId = 0x64766272;  // "dvbr"

// Step N takes the format from version N to N + 1. A released step never changes.
constexpr std::array kSteps = {R"sql(
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO counters VALUES ('fencing_token', 0);

-- Times are microseconds since 1970. Enumerations have the numbers of the API's.
CREATE TABLE leases (
  fencing_token INTEGER PRIMARY KEY,
  id            TEXT NOT NULL,
  owner         TEXT NOT NULL,
  request_id    TEXT NOT NULL,
  ttl_micros    INTEGER,
  create_time   INTEGER NOT NULL,
  end_time      INTEGER,
  end_reason    INTEGER
) STRICT;
CREATE TABLE partitions (
  lease               INTEGER NOT NULL REFERENCES leases ON DELETE CASCADE,
  position            INTEGER NOT NULL,
  device              TEXT NOT NULL,
  units               TEXT NOT NULL,  -- Numbers with commas between them.
  memory_bytes        INTEGER NOT NULL,
  compute_enforcement INTEGER NOT NULL,
  memory_enforcement  INTEGER NOT NULL,
  decision            INTEGER NOT NULL,
  PRIMARY KEY (lease, position)
) STRICT, WITHOUT ROWID;
CREATE TABLE labels (
  lease INTEGER NOT NULL REFERENCES leases ON DELETE CASCADE,
  key   TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (lease, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE decisions (
  id          INTEGER PRIMARY KEY,
  time        INTEGER NOT NULL,
  owner       TEXT NOT NULL,
  purpose     INTEGER NOT NULL,
  request     TEXT NOT NULL,
  selected    TEXT NOT NULL,  -- Empty for a refusal.
  score       INTEGER NOT NULL,
  explanation TEXT NOT NULL,
  lease_id    TEXT NOT NULL
) STRICT;
CREATE TABLE candidates (
  decision INTEGER NOT NULL REFERENCES decisions ON DELETE CASCADE,
  position INTEGER NOT NULL,
  device   TEXT NOT NULL,
  score    INTEGER NOT NULL,
  reason   TEXT NOT NULL,
  terms    TEXT NOT NULL,  -- A JSON array of [name, points] pairs.
  PRIMARY KEY (decision, position)
) STRICT, WITHOUT ROWID;
)sql"};
constexpr int64_t kFormatVersion = kSteps.size();

// Only reads, so that a file that is refused stays as it was.
absl::StatusOr<int64_t> CheckedVersion(Database& database, const std::string& name) {
  ASSIGN_OR_RETURN(const int64_t application, database.QueryInteger("PRAGMA application_id"));
  ASSIGN_OR_RETURN(const int64_t version, database.QueryInteger("PRAGMA user_version"));
  ASSIGN_OR_RETURN(const int64_t tables,
                   database.QueryInteger("SELECT count(*) FROM sqlite_schema"));
  const bool blank = application == 0 && version == 0 && tables == 0;
  if (!blank && (application != kApplicationId || version < 1)) {
    return Error(reason::kStoreFailed, name,
                 " is not a devbroker database; use another state folder");
  }
  if (version > kFormatVersion) {
    return Error(reason::kStoreFailed, name, " has format version ", version,
                 ", and this daemon knows only up to ", kFormatVersion,
                 "; run the newer devbrokerd that wrote it");
  }
  std::string verdict;
  RETURN_IF_ERROR(
      database.Query([&](const Row& row) { verdict = row.Text(0); }, "PRAGMA quick_check(1)"));
  if (verdict != "ok") {
    return Error(reason::kStoreFailed, name, " is damaged (", Printable(verdict),
                 "); restore it, or move it away to start with no leases");
  }
  return version;
}

}  // namespace

absl::StatusOr<Database> OpenStateDatabase(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(Database database, Database::Open(file));
  ASSIGN_OR_RETURN(const int64_t version, CheckedVersion(database, Quote(file.string())));
  // FULL syncs the log at every commit, which is what lets a commit survive a power loss.
  RETURN_IF_ERROR(database.RunScript(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"));
  // The log is emptied into the database at about 4 MiB, and cut back if a commit took it further.
  RETURN_IF_ERROR(
      database.RunScript("PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 4194304"));
  for (int64_t step = version; step < kFormatVersion; ++step) {
    const std::string script =
        absl::StrCat(kSteps.at(step), "PRAGMA application_id = ", kApplicationId,
                     "; PRAGMA user_version = ", step + 1);
    RETURN_IF_ERROR(database.InTransaction([&] { return database.RunScript(script.c_str()); }));
  }
  return database;
}

}  // namespace devbroker::server
