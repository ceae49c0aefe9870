// What the configuration and simulation files share: reading YAML, and errors that give a line.

#ifndef DEVBROKER_SERVER_INVENTORY_YAML_FILE_H_
#define DEVBROKER_SERVER_INVENTORY_YAML_FILE_H_

#include <yaml-cpp/yaml.h>

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "base/error.h"

namespace devbroker::server {

// A line of a file, for messages.
struct FileLine {
  std::string file;
  int line = 1;

  // "config.yaml, line 3".
  std::string Name() const { return absl::StrCat(file, ", line ", line); }

  template <typename... Pieces>
  absl::Status Refuse(const Pieces&... pieces) const {
    return Error(reason::kBadRequest, Name(), ": ", pieces...);
  }
};

FileLine LineOf(const std::string& file, const YAML::Node& node);

// A whole file, which may be a pipe. An error calls it `what`, such as "the configuration".
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& file, absl::string_view what,
                                         size_t max_bytes);

// The documents in `text` that are not empty. Errors call it `file`.
absl::StatusOr<std::vector<YAML::Node>> ParseYaml(std::string text, const std::string& file);

// The text of the value of `key`, which is at `place`, if that is one plain value.
absl::StatusOr<std::string> PlainValue(const YAML::Node& value, absl::string_view key,
                                       const FileLine& place);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_YAML_FILE_H_
