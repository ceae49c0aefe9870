#include "server/daemon/config_file.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20;

class ConfigReader {
 public:
  ConfigReader(const std::filesystem::path& file, Settings& settings)
      : name_(Printable(file.string())), settings_(settings) {}

  absl::Status Read(const std::string& text) {
    try {
      const std::vector<YAML::Node> documents = YAML::LoadAll(text);
      for (const YAML::Node& document : documents) RETURN_IF_ERROR(ReadSection(document, ""));
      return absl::OkStatus();
    } catch (const YAML::Exception& error) {
      return At(error.mark, "this is not YAML: ", Printable(error.msg));
    }
  }

 private:
  template <typename... Pieces>
  absl::Status At(const YAML::Mark& mark, const Pieces&... pieces) const {
    return Error(reason::kBadRequest, name_, ", line ", mark.line + 1, ": ", pieces...);
  }

  absl::Status ReadSection(const YAML::Node& section, const std::string& prefix) {
    if (section.IsNull()) return absl::OkStatus();
    if (!section.IsMap()) return At(section.Mark(), "expected lines of the form `key: value`");
    for (const auto& entry : section) {
      const YAML::Mark mark = entry.first.Mark();
      const std::string key = prefix + entry.first.Scalar();
      const auto in_section = [&](const std::string& known) {
        return absl::StartsWith(known, key + ".");
      };
      if (!seen_.insert(key).second) return At(mark, Quote(key), " is given twice");
      if (std::ranges::any_of(keys_, in_section)) {
        RETURN_IF_ERROR(ReadSection(entry.second, key + "."));
      } else if (std::ranges::count(keys_, key) == 0) {
        return At(mark, Quote(key), " is not a setting; the settings are ",
                  absl::StrJoin(keys_, ", "));
      } else if (key == "listen" && entry.second.IsSequence()) {
        for (const YAML::Node& item : entry.second)
          RETURN_IF_ERROR(ReadValue(key, item, item.Mark()));
      } else {
        RETURN_IF_ERROR(ReadValue(key, entry.second, mark));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadValue(const std::string& key, const YAML::Node& value, const YAML::Mark& mark) {
    if (!value.IsScalar()) return At(mark, key, " needs one plain value");
    const absl::Status status = ApplySetting(key, value.Scalar(), settings_);
    return status.ok() ? status : At(mark, key, ": ", status.message());
  }

  const std::string name_;
  const std::vector<std::string> keys_ = SettingKeys();
  Settings& settings_;
  std::set<std::string> seen_;
};

}  // namespace

absl::Status ReadConfigFile(const std::filesystem::path& file, Settings& settings) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  stream.read(text.data(), static_cast<std::streamsize>(text.size()));
  text.resize(stream.gcount());
  if (!stream.eof()) {
    return Error(reason::kBadRequest, "can't read the configuration ", Quote(file.string()), ": ",
                 text.size() > kMaxFileBytes ? "it is over 1 MiB" : std::strerror(errno));
  }
  // YAML lets a lone CR end a line. yaml-cpp does not, and would take the file for one comment.
  if (!absl::StrContains(text, '\n')) std::ranges::replace(text, '\r', '\n');
  return ConfigReader(file, settings).Read(text);
}

}  // namespace devbroker::server
