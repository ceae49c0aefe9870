#include "server/store/database.h"

#include <sqlite3.h>

#include "base/error.h"
#include "base/text.h"

namespace devbroker::server {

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

absl::StatusOr<Database> Database::Open(const std::filesystem::path& file) {
  Database database;
  database.file_ = file;
  sqlite3* connection = nullptr;
  const int code =
      sqlite3_open_v2(file.c_str(), &connection,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  database.connection_.reset(connection);
  if (code != SQLITE_OK) return database.LastError();
  sqlite3_busy_timeout(connection, 2000);  // An operator may be reading the file.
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

absl::Status Database::LastError() const {
  return Error(reason::kStoreFailed, "can't use the state database ", Quote(file_.string()), ": ",
               Printable(sqlite3_errmsg(connection_.get())));
}

}  // namespace devbroker::server
