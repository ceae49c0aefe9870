#include "server/daemon/setting_values.h"

#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/misspelling.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr int kMaxDays = 365;
constexpr uint32_t kMaxFaults = 1000;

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

absl::StatusOr<absl::Duration> ParsePeriodFrom(absl::Duration least, const std::string& text) {
  ASSIGN_OR_RETURN(const absl::Duration period, ParseDuration(text));
  if (period < least) {
    return Error(reason::kBadRequest, Quote(text), " is under ", absl::FormatDuration(least));
  }
  if (period > absl::Hours(24) * kMaxDays) {
    return Error(reason::kBadRequest, Quote(text), " is over ", kMaxDays, " days");
  }
  return period;
}

}  // namespace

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

absl::StatusOr<TcpAddress> ParseTcpAddress(const std::string& text) {
  const absl::StatusOr<ListenAddress> address = ParseListenAddress(text);
  if (address.ok() && std::holds_alternative<TcpAddress>(*address)) {
    return std::get<TcpAddress>(*address);
  }
  return Error(reason::kBadRequest, Quote(text),
               " is not HOST:PORT, such as 127.0.0.1:9420, or 0.0.0.0:9420 for every interface");
}

absl::StatusOr<uint64_t> ParseSize(const std::string& text) {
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

absl::StatusOr<Role> ParseDefaultRole(const std::string& text) {
  return ParseChoice<Role>(
      text, {{"user", Role::kUser}, {"viewer", Role::kViewer}, {"none", Role::kNone}});
}

absl::StatusOr<int32_t> ParsePriority(const std::string& text) {
  if (int32_t priority = 0; absl::SimpleAtoi(text, &priority)) return priority;
  return Error(reason::kBadRequest, Quote(text),
               " is not a priority, which is a whole number of 32 bits");
}

absl::StatusOr<uint64_t> ParseCountOrZero(const std::string& text) {
  if (int64_t count = 0; absl::SimpleAtoi(text, &count) && count >= 0) return count;
  return Error(reason::kBadRequest, Quote(text), " is not a whole number, 0 or more");
}

absl::StatusOr<uint32_t> ParseFaultCount(const std::string& text) {
  ASSIGN_OR_RETURN(const uint64_t count, ParseCount(text));
  if (count > kMaxFaults) return Error(reason::kBadRequest, Quote(text), " is over ", kMaxFaults);
  return static_cast<uint32_t>(count);
}

absl::StatusOr<uint64_t> ParseSizeOrZero(const std::string& text) {
  ASSIGN_OR_RETURN(const uint64_t bytes, ParseBytes(text));
  if (bytes == 0) return bytes;
  return ParseSize(text);
}

absl::StatusOr<absl::Duration> ParsePeriod(const std::string& text) {
  return ParsePeriodFrom(absl::Milliseconds(1), text);
}

absl::StatusOr<absl::Duration> ParsePeriodOrZero(const std::string& text) {
  return ParsePeriodFrom(absl::ZeroDuration(), text);
}

absl::StatusOr<absl::Duration> ParsePeriodOrNever(const std::string& text) {
  if (absl::EqualsIgnoreCase(text, "never")) return absl::InfiniteDuration();
  const absl::StatusOr<absl::Duration> period = ParsePeriod(text);
  if (period.ok()) return period;
  return Error(reason::kBadRequest, period.status().message(), "; for no limit, write never");
}

absl::StatusOr<std::optional<absl::Duration>> ParseTimeLimit(const std::string& text) {
  ASSIGN_OR_RETURN(const absl::Duration limit, ParsePeriodOrNever(text));
  return limit == absl::InfiniteDuration() ? std::nullopt : std::optional(limit);
}

absl::StatusOr<absl::Duration> ParseKeepalive(const std::string& text) {
  ASSIGN_OR_RETURN(const absl::Duration period, ParsePeriodFrom(absl::Seconds(1), text));
  if (period > absl::Hours(24)) return Error(reason::kBadRequest, Quote(text), " is over a day");
  return period;
}

}  // namespace devbroker::server
