#include "server/store/inspection.h"

#include <array>
#include <set>
#include <string>
#include <system_error>

#include "base/error.h"
#include "base/text.h"
#include "server/store/access_records.h"
#include "server/store/database.h"
#include "server/store/lease_rows.h"
#include "server/store/schema.h"

namespace devbroker::server {
namespace {

constexpr uintmax_t kSmallestPageBytes = 512;

// Finds rows that no daemon writes, and says what is wrong with each.
struct Rule {
  int64_t since_version;
  const char* sql;
};

// The upper bounds keep sums of times and counters from overflowing.
constexpr std::array kRules = {
    Rule{1,
         "SELECT 'the fencing counter is missing or behind a lease' "
         "WHERE ifnull((SELECT value FROM counters WHERE name = 'fencing_token'), -1) < "
         "ifnull((SELECT max(fencing_token) FROM leases), 0)"},
    Rule{1,
         "SELECT 'the counter ' || name || ' is out of range' FROM counters "
         "WHERE value NOT BETWEEN 0 AND 1 << 62"},
    Rule{1, "SELECT 'two leases have the id ' || id FROM leases GROUP BY id HAVING count(*) > 1"},
    Rule{1,
         "SELECT id || ' has an impossible token or TTL' FROM leases "
         "WHERE fencing_token < 1 OR ttl_micros NOT BETWEEN 1 AND 1 << 52"},
    Rule{1,
         "SELECT id || ' has an impossible end' FROM leases "
         "WHERE end_reason NOT BETWEEN 1 AND 10 OR (end_reason IS NULL) != (end_time IS NULL)"},
    Rule{1,
         "SELECT id || ' has no partition' FROM leases "
         "WHERE fencing_token NOT IN (SELECT lease FROM partitions)"},
    Rule{1,
         "SELECT 'a partition or label belongs to no lease' "
         "FROM (SELECT lease FROM partitions UNION SELECT lease FROM labels) "
         "WHERE lease NOT IN (SELECT fencing_token FROM leases)"},
    Rule{1,
         "SELECT 'a partition of ' || device || ' has an impossible budget or isolation' "
         "FROM partitions WHERE memory_bytes < 0 OR compute_enforcement NOT BETWEEN 1 AND 3 "
         "OR memory_enforcement NOT BETWEEN 1 AND 3"},
    Rule{2,
         "SELECT id || ' has impossible times' FROM leases "
         "WHERE start_instant NOT BETWEEN 0 AND 1 << 62 OR grace_instant < 0 "
         "OR (end_order IS NULL) != (end_time IS NULL)"},
    Rule{3,
         "SELECT id || ' has an impossible use or occupant' FROM leases "
         "WHERE use NOT BETWEEN 1 AND 2 OR occupants GLOB '*[^0-9,]*'"},
    Rule{3,
         "SELECT 'a partition of ' || device || ' has an impossible device' FROM partitions "
         "WHERE device_units NOT BETWEEN 0 AND 1 << 31 OR device_type NOT BETWEEN 1 AND 3"},
    Rule{3,
         "SELECT 'the usage of ' || device || ' is impossible' FROM usage "
         "WHERE end_time <= start_time OR device_micros NOT BETWEEN 0 AND 1 << 62 "
         "OR device_type NOT BETWEEN 1 AND 3"},
    Rule{4,
         "SELECT id || ' has an impossible role or hash' FROM tokens "
         "WHERE role NOT BETWEEN 1 AND 3 OR (lease_id != '' AND role != 2) OR length(hash) != 64"},
};
static_assert(static_cast<int>(Role::kUser) == 2 && static_cast<int>(Role::kAdmin) == 3);
static_assert(static_cast<int>(LeaseUse::kProgram) == 2);
static_assert(static_cast<int>(hal::DeviceType::kAccelerator) == 3);
static_assert(static_cast<int>(EndReason::kDrained) == 10);
static_assert(static_cast<int>(hal::Enforcement::kExclusive) == 3);

absl::Status Damaged(const std::string& name, const std::string& flaw) {
  return Error(reason::kStoreFailed, "the state database ", name, " is damaged (", Printable(flaw),
               "); restore it, or move it and its -wal file away to start with no leases");
}

absl::StatusOr<std::set<std::string>> ColumnsOf(Database& database) {
  std::set<std::string> columns;
  RETURN_IF_ERROR(database.Query([&](const Row& row) { columns.insert(row.Text(0)); },
                                 "SELECT t.name || '.' || c.name FROM sqlite_schema AS t, "
                                 "pragma_table_info(t.name) AS c WHERE t.type = 'table'"));
  return columns;
}

// One thing that is wrong with the pages, the tables or the rows; empty if nothing is.
absl::StatusOr<std::string> FindFlaw(Database& database, int64_t version) {
  std::string flaw;
  const auto note = [&flaw](const Row& row) { flaw = row.Text(0); };
  RETURN_IF_ERROR(database.Query(note, "PRAGMA integrity_check(1)"));
  if (flaw != "ok") return flaw;

  ASSIGN_OR_RETURN(Database model, Database::Open(":memory:"));
  RETURN_IF_ERROR(Migrate(model, 0, version));
  ASSIGN_OR_RETURN(const std::set<std::string> needed, ColumnsOf(model));
  ASSIGN_OR_RETURN(const std::set<std::string> present, ColumnsOf(database));
  for (const std::string& column : needed) {
    if (!present.contains(column)) return "it has no column " + column;
  }

  flaw.clear();
  for (const Rule& rule : kRules) {
    if (version >= rule.since_version) RETURN_IF_ERROR(database.Query(note, rule.sql));
  }
  RETURN_IF_ERROR(database.Query(
      [&flaw](const Row& row) {
        if (!ParseUnits(row.Text(0))) flaw = "a partition has the units " + Quote(row.Text(0));
      },
      "SELECT units FROM partitions"));
  return flaw;
}

absl::StatusOr<int64_t> CheckedVersion(Database& database, const std::string& name) {
  ASSIGN_OR_RETURN(const int64_t application, database.QueryInteger("PRAGMA application_id"));
  ASSIGN_OR_RETURN(const int64_t version, database.QueryInteger("PRAGMA user_version"));
  if (application != kApplicationId || version < 1) {
    return Error(reason::kStoreFailed, name,
                 " is not a devbroker database; use another state folder");
  }
  if (version > kFormatVersion) {
    return Error(reason::kStoreFailed, name, " has format version ", version,
                 ", and this daemon knows only up to ", kFormatVersion,
                 "; run the newer devbrokerd that wrote it");
  }
  ASSIGN_OR_RETURN(const std::string flaw, FindFlaw(database, version));
  if (!flaw.empty()) return Damaged(name, flaw);
  return version;
}

}  // namespace

absl::StatusOr<int64_t> InspectStateFile(const std::filesystem::path& file) {
  const std::string name = Quote(file.string());
  std::error_code error;
  const bool has_log = std::filesystem::exists(file.string() + "-wal", error);
  const uintmax_t bytes = std::filesystem::file_size(file, error);
  // SQLite would take either of these for a new database, and delete its log.
  if (error == std::errc::no_such_file_or_directory) {
    if (!has_log) return 0;
    return Damaged(name, "only its -wal file is left");
  }
  if (!error && bytes == 0) return Damaged(name, "it is empty");

  ASSIGN_OR_RETURN(Database database, Database::Open(file, Database::Access::kInspect));
  absl::StatusOr<int64_t> version = CheckedVersion(database, name);
  // SQLite reads what is missing of a last page as zeros. A crash can leave such a page, but only
  // beside a log, which has it whole.
  const bool ragged = version.ok() && bytes % kSmallestPageBytes != 0 && !has_log;
  if (ragged || database.found_damage()) {
    return Damaged(name, "it is malformed, cut short or not a database");
  }
  return version;
}

}  // namespace devbroker::server
