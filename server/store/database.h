#ifndef DEVBROKER_SERVER_STORE_DATABASE_H_
#define DEVBROKER_SERVER_STORE_DATABASE_H_

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "base/status_macros.h"

struct sqlite3;
struct sqlite3_stmt;

namespace devbroker::server {

// A row of a query's result. Columns count from 0.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  bool IsNull(int column) const;
  int64_t Integer(int column) const;
  std::string Text(int column) const;
  absl::Time Time(int column) const { return absl::FromUnixMicros(Integer(column)); }
  // For an enumeration or a narrower integer.
  template <typename T>
  T As(int column) const {
    return static_cast<T>(Integer(column));
  }

 private:
  sqlite3_stmt* statement_;
};

// A SQLite connection. Statements are string literals, compiled once; values are always bound.
// Times are stored as microseconds since 1970. Errors are STORE_FAILED. Not thread-safe.
class Database {
 public:
  enum class Access : uint8_t {
    kInspect,    // Reads, and changes no file. The caller keeps writers away.
    kShared,     // Other programs may read meanwhile, through an index that takes some disk.
    kExclusive,  // They may not, and the index is in memory.
  };

  static absl::StatusOr<Database> Open(const std::filesystem::path& file,
                                       Access access = Access::kShared);

  // Whether the last error was about what the file holds, and not about reaching it.
  bool found_damage() const { return found_damage_; }

  // Runs several statements that take no values.
  absl::Status RunScript(const char* sql);

  template <typename... Values>
  absl::Status Query(absl::FunctionRef<void(const Row&)> on_row, const char* sql,
                     const Values&... values) {
    ASSIGN_OR_RETURN(sqlite3_stmt* const statement, Prepare(sql));
    [[maybe_unused]] int index = 0;
    (Bind(statement, ++index, values), ...);
    return Step(statement, on_row);
  }

  template <typename... Values>
  absl::Status Run(const char* sql, const Values&... values) {
    return Query([](const Row&) {}, sql, values...);
  }

  // The first column of the only row; 0 for NULL.
  absl::StatusOr<int64_t> QueryInteger(const char* sql);

  // Commits all that `body` does, or none of it.
  absl::Status InTransaction(absl::FunctionRef<absl::Status()> body);

 private:
  struct Release {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  static void BindInteger(sqlite3_stmt* statement, int index, int64_t value);
  static void Bind(sqlite3_stmt* statement, int index, const std::string& value);
  static void Bind(sqlite3_stmt* statement, int index, absl::Time value) {
    BindInteger(statement, index, absl::ToUnixMicros(value));
  }
  template <typename T>
  requires std::integral<T> || std::is_enum_v<T>
  static void Bind(sqlite3_stmt* statement, int index, T value) {
    BindInteger(statement, index, static_cast<int64_t>(value));
  }
  // What is not bound is NULL.
  template <typename T>
  static void Bind(sqlite3_stmt* statement, int index, const std::optional<T>& value) {
    if (value) Bind(statement, index, *value);
  }

  absl::StatusOr<sqlite3_stmt*> Prepare(const char* sql);
  absl::Status Step(sqlite3_stmt* statement, absl::FunctionRef<void(const Row&)> on_row);
  absl::Status LastError();

  std::filesystem::path file_;
  bool found_damage_ = false;
  std::unique_ptr<sqlite3, Release> connection_;
  absl::flat_hash_map<const char*, std::unique_ptr<sqlite3_stmt, Release>> statements_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_DATABASE_H_
