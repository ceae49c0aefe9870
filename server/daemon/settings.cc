#include "server/daemon/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <initializer_list>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/locations.h"
#include "base/misspelling.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr const char* kAllowVariable = "ONEAPI_DEVICE_SELECTOR";

template <typename T>
absl::StatusOr<T> ParseChoice(const std::string& text,
                              std::initializer_list<std::pair<const char*, T>> choices) {
  std::vector<std::string> words;
  for (const auto& [word, value] : choices) {
    if (absl::EqualsIgnoreCase(text, word)) return value;
    words.emplace_back(word);
  }
  return Error(reason::kBadRequest, Quote(text), " is not one of ", absl::StrJoin(words, ", "),
               Suggestion(text, words));
}

absl::StatusOr<bool> ParseSwitch(const std::string& text) {
  return ParseChoice<bool>(text, {{"true", true},
                                  {"false", false},
                                  {"yes", true},
                                  {"no", false},
                                  {"on", true},
                                  {"off", false}});
}

absl::StatusOr<uint64_t> ParseCount(const std::string& text) {
  if (int64_t count = 0; absl::SimpleAtoi(text, &count) && count > 0) return count;
  return Error(reason::kBadRequest, Quote(text), " is not a whole number above 0");
}

absl::StatusOr<std::filesystem::path> ParsePath(const std::string& text) {
  if (text.empty()) return Error(reason::kBadRequest, "the path is empty");
  return std::filesystem::path(text);
}

absl::StatusOr<uint64_t> ParseQuota(const std::string& text) {
  ASSIGN_OR_RETURN(const uint64_t bytes, ParseBytes(text));
  if (bytes < uint64_t{1} << 20) return Error(reason::kBadRequest, Quote(text), " is under 1 MiB");
  return bytes;
}

absl::StatusOr<LogFormat> ParseLogFormat(const std::string& text) {
  return ParseChoice<LogFormat>(text, {{"text", LogFormat::kText}, {"json", LogFormat::kJson}});
}

absl::StatusOr<spdlog::level::level_enum> ParseLogLevel(const std::string& text) {
  namespace level = spdlog::level;
  return ParseChoice<level::level_enum>(text, {{"debug", level::debug},
                                               {"info", level::info},
                                               {"warn", level::warn},
                                               {"warning", level::warn},
                                               {"error", level::err}});
}

absl::StatusOr<Trace> ParseTrace(const std::string& text) {
  Trace trace;
  std::optional<TraceLevel> level;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    ASSIGN_OR_RETURN(
        const std::optional<TraceLevel> named,
        ParseChoice<std::optional<TraceLevel>>(std::string(word), {{"calls", std::nullopt},
                                                                   {"off", TraceLevel::kOff},
                                                                   {"chosen", TraceLevel::kChosen},
                                                                   {"all", TraceLevel::kAll}}));
    if (named && level && named != level) {
      return Error(reason::kBadRequest, Quote(text), " has two levels; give off, chosen or all");
    }
    if (named) level = named;
    trace.calls |= !named;
  }
  if (!level && !trace.calls) {
    return Error(reason::kBadRequest, "it is empty; give off, chosen or all, and perhaps calls");
  }
  trace.selection = level.value_or(TraceLevel::kChosen);
  return trace;
}

struct Value {
  const std::string& text;
  const std::string& origin;
};

template <auto kField, auto kParse>
absl::Status Set(Value value, Settings& settings) {
  ASSIGN_OR_RETURN(settings.*kField, kParse(value.text));
  return absl::OkStatus();
}

template <auto kField, auto kParse>
absl::Status SetRetention(Value value, Settings& settings) {
  ASSIGN_OR_RETURN(settings.retention.*kField, kParse(value.text));
  return absl::OkStatus();
}

absl::Status SetAllow(Value value, Settings& settings) {
  settings.allow = AllowSetting{value.text, value.origin};
  return absl::OkStatus();
}

absl::Status AddAddress(Value value, Settings& settings) {
  ASSIGN_OR_RETURN(ListenAddress address, ParseListenAddress(value.text));
  settings.listen.push_back(std::move(address));
  return absl::OkStatus();
}

struct Setting {
  const char* key;
  absl::Status (*apply)(Value, Settings&);
};

constexpr std::array<Setting, 14> kSettings = {{
    {"listen", AddAddress},
    {"insecure", Set<&Settings::insecure, ParseSwitch>},
    {"state_dir", Set<&Settings::state_dir, ParsePath>},
    {"driver_dir", Set<&Settings::driver_dir, ParsePath>},
    {"allow", SetAllow},
    {"simulate", Set<&Settings::simulate, ParsePath>},
    {"log.format", Set<&Settings::log_format, ParseLogFormat>},
    {"log.level", Set<&Settings::log_level, ParseLogLevel>},
    {"log.trace", Set<&Settings::trace, ParseTrace>},
    {"memory.reserve", Set<&Settings::memory_reserve, ParseBytes>},
    {"memory.host_quota", Set<&Settings::host_quota, ParseQuota>},
    {"retention.decisions", SetRetention<&Retention::decisions, ParseCount>},
    {"retention.decision_bytes", SetRetention<&Retention::bytes, ParseQuota>},
    {"retention.ended_leases", Set<&Settings::ended_leases_to_keep, ParseCount>},
}};

absl::StatusOr<std::filesystem::path> ForThisUser(const char* for_root,
                                                  std::optional<std::filesystem::path> for_others,
                                                  const char* flag) {
  if (geteuid() == 0) return std::filesystem::path(for_root);
  if (for_others) return *std::move(for_others);
  return Error(reason::kBadRequest, "HOME is not set, so ", flag, " has no default; give it");
}

}  // namespace

std::vector<std::string> SettingKeys() {
  std::vector<std::string> keys;
  keys.reserve(kSettings.size());
  for (const Setting& setting : kSettings) keys.emplace_back(setting.key);
  return keys;
}

absl::Status ApplySetting(const std::string& key, const std::string& value,
                          const std::string& origin, Settings& settings) {
  for (const Setting& setting : kSettings) {
    if (key != setting.key) continue;
    const absl::Status status = setting.apply({value, origin}, settings);
    return status.ok() ? status : Error(reason::kBadRequest, origin, ": ", status.message());
  }
  return Error(reason::kBadRequest, origin, ": there is no such setting");
}

absl::Status CompleteSettings(Settings& settings) {
  for (const ListenAddress& address : settings.listen) {
    if (const auto* tcp = std::get_if<TcpAddress>(&address); tcp != nullptr && !settings.insecure) {
      return Error(
          reason::kBadRequest, "TCP (", Printable(tcp->host), ":", tcp->port,
          ") is served without TLS, to anyone who can reach it; give --insecure to accept that");
    }
  }
  if (const char* text = std::getenv(kAllowVariable); text != nullptr && !settings.allow) {
    settings.allow = AllowSetting{text, kAllowVariable};
  }
  if (settings.listen.empty()) {
    ASSIGN_OR_RETURN(settings.listen.emplace_back(),
                     ForThisUser(kSystemSocket, UserSocket(), "--listen"));
  }
  if (settings.state_dir.empty()) {
    ASSIGN_OR_RETURN(settings.state_dir,
                     ForThisUser(kSystemStateDir, UserStateDir(), "--state-dir"));
  }
  if (settings.driver_dir.empty()) {
    std::error_code error;  // The folder is then not found, which is reported.
    const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
    settings.driver_dir = program.parent_path().parent_path() / DEVBROKER_DRIVER_DIR;
  }
  return absl::OkStatus();
}

}  // namespace devbroker::server
