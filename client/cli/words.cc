#include "client/cli/words.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace devbroker::cli {

std::string EnumWord(const google::protobuf::EnumDescriptor& type, int number) {
  const google::protobuf::EnumValueDescriptor* value = type.FindValueByNumber(number);
  if (value == nullptr) return absl::StrCat(number);
  // Each enum starts with PREFIX_UNSPECIFIED, and all its values share that prefix.
  const absl::string_view prefix = absl::StripSuffix(type.value(0)->name(), "UNSPECIFIED");
  return absl::AsciiStrToLower(absl::StripPrefix(value->name(), prefix));
}

std::string SyclName(v1::AffinityDomain domain) {
  std::string name = Word(domain);
  if (absl::EndsWith(name, "_cache")) name[0] = absl::ascii_toupper(name[0]);
  return name;
}

std::string FormatSplitting(const v1::Splitting& splitting) {
  if (splitting.modes().empty()) return "no";
  const auto name = [](std::string* out, int domain) {
    *out += SyclName(static_cast<v1::AffinityDomain>(domain));
  };
  std::string text;
  for (int i = 0; i < splitting.modes_size(); ++i) {
    if (i > 0) text += i + 1 < splitting.modes_size() ? ", " : " or ";
    text += absl::StrReplaceAll(Word(splitting.modes(i)), {{"_", " "}});
    if (splitting.modes(i) == v1::SPLIT_MODE_BY_AFFINITY_DOMAIN) {
      absl::StrAppend(&text, " (", absl::StrJoin(splitting.affinity_domains(), ", ", name), ")");
    }
  }
  return absl::StrCat(text, ", into at most ", splitting.max_sub_devices());
}

absl::Time ToTime(const google::protobuf::Timestamp& time) {
  return absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos());
}

absl::Duration ToDuration(const google::protobuf::Duration& duration) {
  return absl::Seconds(duration.seconds()) + absl::Nanoseconds(duration.nanos());
}

std::string FormatMoment(absl::Time time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S %Z", time, absl::LocalTimeZone());
}

std::string FormatTime(const google::protobuf::Timestamp& time) {
  return FormatMoment(ToTime(time));
}

std::string FormatRoughly(absl::Duration duration) {
  absl::Duration step = absl::Seconds(1);
  if (duration < absl::Seconds(10)) step = absl::Milliseconds(100);
  if (duration < absl::Seconds(1)) step = absl::Microseconds(100);
  if (duration < absl::Milliseconds(1)) step = absl::Microseconds(1);
  const absl::Duration rounded = absl::Floor(duration + step / 2, step);
  return rounded <= absl::ZeroDuration() ? "0s" : absl::FormatDuration(rounded);
}

std::string FormatUnits(absl::Span<const uint32_t> units) {
  std::string text;
  for (size_t first = 0, last = 0; first < units.size(); first = ++last) {
    while (last + 1 < units.size() && units[last + 1] == units[last] + 1) ++last;
    absl::StrAppend(&text, first > 0 ? "," : "", units[first]);
    if (last > first) absl::StrAppend(&text, "-", units[last]);
  }
  return text;
}

}  // namespace devbroker::cli
