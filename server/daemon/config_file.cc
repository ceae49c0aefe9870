#include "server/daemon/config_file.h"

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/misspelling.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/inventory/yaml_file.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20;
constexpr const char* kOwnersKey = "quotas.owners";
constexpr const char* kPrioritiesKey = "access.priorities";

// "trace" of "log.trace".
std::string LastWord(const std::string& key) { return key.substr(key.rfind('.') + 1); }

// Keys with one target: the settings, or one owner's quota.
struct Scope {
  std::string prefix;  // What the keys follow, in the file and in errors.
  std::vector<std::string> keys;
  std::function<absl::Status(const std::string& key, const std::string& value,
                             const std::string& origin)>
      apply;

  // The keys under `section`, less that.
  std::vector<std::string> KeysIn(const std::string& section) const {
    std::vector<std::string> found;
    for (absl::string_view key : keys) {
      if (section.empty() || absl::ConsumePrefix(&key, section + ".")) found.emplace_back(key);
    }
    return found;
  }

  // Points to the setting or the section that was likely meant, or else lists those of `section`.
  std::string Advice(const std::string& section, const std::string& typed) const {
    std::vector<std::string> here;
    for (const std::string& key : KeysIn(section)) {
      std::string word = key.substr(0, key.find('.'));
      if (std::ranges::count(here, word) == 0) here.push_back(std::move(word));
    }
    const auto is_meant = [&](const std::string& key) { return LastWord(key) == LastWord(typed); };
    if (std::ranges::count_if(keys, is_meant) == 1) {
      return absl::StrCat("; did you mean ", Quote(prefix + *std::ranges::find_if(keys, is_meant)),
                          "?");
    }
    std::string suggestion = Suggestion(typed, here);
    if (suggestion.empty()) suggestion = Suggestion(typed, KeysIn(section));
    return suggestion.empty() ? "; the keys here are " + absl::StrJoin(here, ", ") : suggestion;
  }
};

class ConfigReader {
 public:
  ConfigReader(std::string name, Settings& settings)
      : name_(std::move(name)), settings_(settings) {}

  absl::Status ReadDocument(const YAML::Node& document) {
    Scope scope{.keys = SettingKeys(), .apply = [this](const auto&... given) {
                  return ApplySetting(given..., settings_);
                }};
    scope.keys.emplace_back(kOwnersKey);
    return ReadSection(document, scope, "");
  }

 private:
  absl::Status ReadSection(const YAML::Node& node, const Scope& scope, const std::string& section) {
    if (node.IsNull()) return absl::OkStatus();
    if (!node.IsMap()) {
      return LineOf(name_, node)
          .Refuse("expected lines of the form `key: value`, such as `",
                  scope.KeysIn(section).front(), ": ...`");
    }
    for (const auto& entry : node) {
      const FileLine place = LineOf(name_, entry.first);
      const std::string key =
          absl::StrCat(section, section.empty() ? "" : ".", entry.first.Scalar());
      RETURN_IF_ERROR(ReadEntry(key, entry.second, place, scope, section));
    }
    return absl::OkStatus();
  }

  absl::Status ReadEntry(const std::string& key, const YAML::Node& value, const FileLine& place,
                         const Scope& scope, const std::string& section) {
    const std::string name = scope.prefix + key;
    // An owner's name may have dots, so the rest of such a key is all the name.
    if (absl::string_view owner = key;
        scope.prefix.empty() && absl::ConsumePrefix(&owner, absl::StrCat(kOwnersKey, "."))) {
      return ReadOwner(std::string(owner), value, place);
    }
    if (!seen_.emplace(scope.prefix, key).second)
      return place.Refuse(Quote(name), " is given twice");
    if (name == kOwnersKey) {
      if (value.IsNull() || value.IsMap()) return ReadSection(value, scope, key);
      return place.Refuse(name, " needs lines of the form `NAME: {leases: 4}`");
    }
    if (!key.empty() && !scope.KeysIn(key).empty()) return ReadSection(value, scope, key);
    if (std::ranges::count(scope.keys, key) == 0) {
      return place.Refuse(
          Quote(name), " is not a setting",
          scope.Advice(section, key.substr(section.empty() ? 0 : section.size() + 1)));
    }
    if (name == kPrioritiesKey) return ReadPriorities(value, place, scope);
    if (!TakesList(name) || !value.IsSequence()) return ReadValue(key, value, place, scope);
    for (const YAML::Node& item : value) {
      RETURN_IF_ERROR(ReadValue(key, item, LineOf(name_, item), scope));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOwner(const std::string& owner, const YAML::Node& value, const FileLine& place) {
    if (owner.empty()) return place.Refuse("a quota needs its owner's name");
    const auto [found, added] = settings_.leases.quotas.try_emplace(owner);
    if (!added) return place.Refuse("the quota of ", Quote(owner), " is given twice");
    if (!value.IsNull() && !value.IsMap()) {
      return place.Refuse("the owner ", Quote(owner), " needs a quota, such as {leases: 4}");
    }
    const Scope scope{
        absl::StrCat(kOwnersKey, ".", Printable(owner), "."), QuotaKeys(),
        [&quota = found->second](const auto&... given) { return ApplySetting(given..., quota); }};
    return ReadSection(value, scope, "");
  }

  absl::Status ReadPriorities(const YAML::Node& node, const FileLine& place, const Scope& scope) {
    if (!node.IsNull() && !node.IsMap()) {
      return place.Refuse(kPrioritiesKey, " needs lines of the form `NAME: 100`");
    }
    for (const auto& entry : node) {
      const FileLine line = LineOf(name_, entry.first);
      const std::string who = entry.first.Scalar();
      if (!seen_.emplace(kPrioritiesKey, who).second) {
        return line.Refuse("the priority of ", Quote(who), " is given twice");
      }
      ASSIGN_OR_RETURN(const std::string priority, PlainValue(entry.second, kPrioritiesKey, line));
      RETURN_IF_ERROR(scope.apply(kPrioritiesKey, absl::StrCat(who, "=", priority),
                                  absl::StrCat(line.Name(), ": ", kPrioritiesKey)));
    }
    return absl::OkStatus();
  }

  static absl::Status ReadValue(const std::string& key, const YAML::Node& value,
                                const FileLine& place, const Scope& scope) {
    ASSIGN_OR_RETURN(const std::string text, PlainValue(value, scope.prefix + key, place));
    return scope.apply(key, text, absl::StrCat(place.Name(), ": ", scope.prefix, key));
  }

  const std::string name_;
  Settings& settings_;
  std::set<std::pair<std::string, std::string>> seen_;  // Each key, after its scope's prefix.
};

}  // namespace

absl::Status ReadConfigFile(const std::filesystem::path& file, Settings& settings) {
  const std::string name = Printable(file.string());
  ASSIGN_OR_RETURN(std::string text, ReadTextFile(file, "the configuration", kMaxFileBytes));
  ASSIGN_OR_RETURN(const std::vector<YAML::Node> documents, ParseYaml(std::move(text), name));
  ConfigReader reader(name, settings);
  for (const YAML::Node& document : documents) RETURN_IF_ERROR(reader.ReadDocument(document));
  return absl::OkStatus();
}

}  // namespace devbroker::server
