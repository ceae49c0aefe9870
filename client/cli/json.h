// The JSON that --json prints.

#ifndef DEVBROKER_CLIENT_CLI_JSON_H_
#define DEVBROKER_CLIENT_CLI_JSON_H_

#include <google/protobuf/message.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace devbroker::cli {

// A JSON value. An object's members keep their order.
class Json {
 public:
  Json() = default;  // null
  static Json Bool(bool value) { return Json(value ? "true" : "false"); }
  static Json Number(std::integral auto value) { return Json(std::to_string(value)); }
  static Json Real(double value);  // null if it is not finite
  static Json String(absl::string_view text);
  static Json Array() { return Json(Kind::kArray); }
  static Json Object() { return Json(Kind::kObject); }

  // Every field under its name in the .proto file, defaults included. An enum is its EnumWord(); a
  // Timestamp is RFC 3339 in UTC; a Duration is like "1.500s"; an absent message or optional field,
  // and an unspecified enum, are null.
  static Json Of(const google::protobuf::Message& message);

  template <typename Messages>
  static Json ArrayOf(const Messages& messages) {
    Json array = Array();
    for (const auto& message : messages) array.Add(Of(message));
    return array;
  }

  // {"code": ..., "reason": ..., "message": ..., "details": {...}}
  static Json OfError(const absl::Status& status);

  // Appends to an array.
  Json& Add(Json value);
  // Appends to an object that lacks `key`.
  Json& Set(absl::string_view key, Json value);

  // Indented by two spaces, with each array of scalars on one line, and ending in a newline.
  std::string Text() const;
  // All on one line, and ending in a newline.
  std::string Line() const;

 private:
  enum class Kind : uint8_t { kScalar, kArray, kObject };

  explicit Json(Kind kind) : kind_(kind) {}
  explicit Json(std::string literal) : literal_(std::move(literal)) {}

  // With no `depth`, all on one line.
  void AppendTo(std::string& text, std::optional<size_t> depth) const;

  Kind kind_ = Kind::kScalar;
  std::string literal_ = "null";
  std::string key_;  // For a member of an object: its quoted name and the colon.
  std::vector<Json> children_;
};

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_JSON_H_
