#include "server/daemon/config_file.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/misspelling.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/inventory/yaml_file.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20;

// "trace" of "log.trace".
std::string LastWord(const std::string& key) { return key.substr(key.rfind('.') + 1); }

class ConfigReader {
 public:
  ConfigReader(std::string name, Settings& settings)
      : name_(std::move(name)), settings_(settings) {}

  absl::Status ReadSection(const YAML::Node& section, const std::string& prefix) {
    if (section.IsNull()) return absl::OkStatus();
    if (!section.IsMap()) {
      return LineOf(name_, section).Refuse("expected lines of the form `key: value`");
    }
    for (const auto& entry : section) {
      const FileLine place = LineOf(name_, entry.first);
      const std::string key = prefix + entry.first.Scalar();
      const auto in_section = [&](const std::string& known) {
        return absl::StartsWith(known, key + ".");
      };
      if (!seen_.insert(key).second) return place.Refuse(Quote(key), " is given twice");
      if (std::ranges::any_of(keys_, in_section)) {
        RETURN_IF_ERROR(ReadSection(entry.second, key + "."));
      } else if (std::ranges::count(keys_, key) == 0) {
        return place.Refuse(Quote(key), " is not a setting", Advice(key));
      } else if (key == "listen" && entry.second.IsSequence()) {
        for (const YAML::Node& item : entry.second) {
          RETURN_IF_ERROR(ReadValue(key, item, LineOf(name_, item)));
        }
      } else {
        RETURN_IF_ERROR(ReadValue(key, entry.second, place));
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadValue(const std::string& key, const YAML::Node& value, const FileLine& place) {
    ASSIGN_OR_RETURN(const std::string text, PlainValue(value, key, place));
    return ApplySetting(key, text, absl::StrCat(place.Name(), ": ", key), settings_);
  }

  // Points to the setting or the section that was likely meant, or else lists the settings.
  std::string Advice(const std::string& typed) const {
    std::vector<std::string> words = keys_;
    for (const std::string& key : keys_) {
      if (LastWord(key) == LastWord(typed)) return absl::StrCat("; did you mean ", Quote(key), "?");
      words.push_back(key.substr(0, key.find('.')));
    }
    const std::string suggestion = Suggestion(typed, words);
    return suggestion.empty() ? "; the settings are " + absl::StrJoin(keys_, ", ") : suggestion;
  }

  const std::string name_;
  const std::vector<std::string> keys_ = SettingKeys();
  Settings& settings_;
  std::set<std::string> seen_;
};

}  // namespace

absl::Status ReadConfigFile(const std::filesystem::path& file, Settings& settings) {
  const std::string name = Printable(file.string());
  ASSIGN_OR_RETURN(std::string text, ReadTextFile(file, "the configuration", kMaxFileBytes));
  ASSIGN_OR_RETURN(const std::vector<YAML::Node> documents, ParseYaml(std::move(text), name));
  ConfigReader reader(name, settings);
  for (const YAML::Node& document : documents) RETURN_IF_ERROR(reader.ReadSection(document, ""));
  return absl::OkStatus();
}

}  // namespace devbroker::server
