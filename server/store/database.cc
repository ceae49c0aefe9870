#include "server/store/database.h"

#include <sqlite3.h>

#include <system_error>

#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

std::string UriOf(const std::filesystem::path& file, Database::Access access) {
  const std::string uri =
      absl::StrCat(file.is_absolute() ? "file://" : "file:",
                   absl::StrReplaceAll(file.string(), {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}}));
  if (access != Database::Access::kInspect) return uri;
  // An immutable file gets no new log, but one that it has would be ignored. A log can be read with
  // no index file only under an exclusive lock, which a reader can have only where there are none.
  std::error_code error;
  const bool has_log = std::filesystem::exists(file.string() + "-wal", error);
  return uri + (has_log || error ? "?vfs=unix-none" : "?immutable=1");
}

}  // namespace

bool Row::IsNull(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

int64_t Row::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Row::Text(int column) const {
  const auto* text = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return text == nullptr ? "" : std::string(text, sqlite3_column_bytes(statement_, column));
}

void Database::Release::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

void Database::Release::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

absl::StatusOr<Database> Database::Open(const std::filesystem::path& file, Access access) {
  Database database;
  database.file_ = file;
  const int mode = access == Access::kInspect ? SQLITE_OPEN_READONLY
                                              : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(UriOf(file, access).c_str(), &connection,
                                   mode | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  database.connection_.reset(connection);
  if (code != SQLITE_OK) return database.LastError();
  sqlite3_busy_timeout(connection, 2000);  // An operator may be reading the file.
  if (access == Access::kInspect) {
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  }
  if (access != Access::kShared) {
    RETURN_IF_ERROR(database.RunScript("PRAGMA locking_mode = EXCLUSIVE"));
  }
  return database;
}

absl::Status Database::RunScript(const char* sql) {
  const int code = sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr);
  return code == SQLITE_OK ? absl::OkStatus() : LastError();
}

absl::StatusOr<int64_t> Database::QueryInteger(const char* sql) {
  int64_t value = 0;
  RETURN_IF_ERROR(Query([&](const Row& row) { value = row.Integer(0); }, sql));
  return value;
}

absl::Status Database::InTransaction(absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(Run("BEGIN IMMEDIATE"));
  absl::Status status = body();
  if (status.ok()) status = Run("COMMIT");
  if (!status.ok()) Run("ROLLBACK").IgnoreError();  // Some errors roll back by themselves.
  return status;
}

void Database::BindInteger(sqlite3_stmt* statement, int index, int64_t value) {
  sqlite3_bind_int64(statement, index, value);
}

void Database::Bind(sqlite3_stmt* statement, int index, const std::string& value) {
  sqlite3_bind_text64(statement, index, value.data(), value.size(), SQLITE_STATIC, SQLITE_UTF8);
}

absl::StatusOr<sqlite3_stmt*> Database::Prepare(const char* sql) {
  auto& statement = statements_[sql];
  if (statement == nullptr) {
    sqlite3_stmt* compiled = nullptr;
    if (sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &compiled,
                           nullptr) != SQLITE_OK) {
      return LastError();
    }
    statement.reset(compiled);
  }
  return statement.get();
}

absl::Status Database::Step(sqlite3_stmt* statement, absl::FunctionRef<void(const Row&)> on_row) {
  int code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) on_row(Row(statement));
  absl::Status status = code == SQLITE_DONE ? absl::OkStatus() : LastError();
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
  return status;
}

absl::Status Database::LastError() {
  const int code = sqlite3_errcode(connection_.get());
  found_damage_ = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
  return Error(reason::kStoreFailed, "can't use the state database ", Quote(file_.string()), ": ",
               Printable(sqlite3_errmsg(connection_.get())));
}

}  // namespace devbroker::server
