#include "base/quantity.h"

#include <array>
#include <limits>
#include <numeric>
#include <optional>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/text.h"

namespace devbroker {
namespace {

// digits / scale, kept exact.
struct Decimal {
  uint64_t digits = 0;
  uint64_t scale = 1;
};

// Takes a number such as "12", "1.5" or ".25" from the front of `text`, and the spaces after it.
std::optional<Decimal> ConsumeDecimal(absl::string_view& text) {
  constexpr int kMaxDigits = 19;
  Decimal number;
  int length = 0;
  bool fraction = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text[0] == '.' && !fraction) {
      fraction = true;
      continue;
    }
    if (!absl::ascii_isdigit(text[0])) break;
    if (++length > kMaxDigits) return std::nullopt;
    number.digits = number.digits * 10 + (text[0] - '0');
    if (fraction) number.scale *= 10;
  }
  text = absl::StripLeadingAsciiWhitespace(text);
  return length > 0 ? std::optional(number) : std::nullopt;
}

std::optional<uint64_t> BytesPerUnit(absl::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = absl::string_view("kmgtp").find(unit[0]);
  unit.remove_prefix(1);
  const bool binary = unit.empty() || unit == "i" || unit == "ib";
  if (power == absl::string_view::npos || (!binary && unit != "b")) return std::nullopt;
  uint64_t bytes = 1;
  for (size_t i = 0; i <= power; ++i) bytes *= binary ? 1024 : 1000;
  return bytes;
}

// Takes a word such as "m", "min" or "minutes" from the front of `text`, and the spaces after it.
std::optional<absl::Duration> ConsumeTimeUnit(absl::string_view& text) {
  constexpr std::array<std::pair<absl::string_view, absl::Duration>, 8> kUnits = {{
      {"ns", absl::Nanoseconds(1)},
      {"us", absl::Microseconds(1)},
      {"ms", absl::Milliseconds(1)},
      {"s sec secs second seconds", absl::Seconds(1)},
      {"m min mins minute minutes", absl::Minutes(1)},
      {"h hr hrs hour hours", absl::Hours(1)},
      {"d day days", absl::Hours(24)},
      {"w week weeks", absl::Hours(7 * 24)},
  }};
  const absl::string_view word =
      text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  text = absl::StripLeadingAsciiWhitespace(text.substr(word.size()));
  for (const auto& [words, unit] : kUnits) {
    for (const absl::string_view known : absl::StrSplit(words, ' ')) {
      if (word == known) return unit;
    }
  }
  return std::nullopt;
}

std::string Normalized(absl::string_view text) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
}

}  // namespace

absl::StatusOr<uint64_t> ParseBytes(absl::string_view text) {
  const std::string normalized = Normalized(text);
  absl::string_view rest = normalized;
  const std::optional<Decimal> number = ConsumeDecimal(rest);
  const std::optional<uint64_t> unit = BytesPerUnit(rest);
  if (!number || !unit) {
    return Error(reason::kBadRequest, Quote(text), " is not a size; write one like 512MiB or 2GiB");
  }
  const absl::uint128 bytes = absl::uint128(number->digits) * *unit / number->scale;
  if (bytes > std::numeric_limits<int64_t>::max()) {
    return Error(reason::kBadRequest, Quote(text), " is too large; a size must be under 8 EiB");
  }
  return static_cast<uint64_t>(bytes);
}

std::string FormatBytes(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return absl::StrCat(absl::StripSuffix(absl::StrFormat("%.1f", value), ".0"), " ", kUnits[unit]);
}

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text) {
  const std::string normalized = Normalized(text);
  absl::string_view rest = normalized;
  absl::Duration duration;
  bool valid = true;
  for (bool first = true; first || !rest.empty(); first = false) {
    const std::optional<Decimal> number = ConsumeDecimal(rest);
    const std::optional<absl::Duration> unit =
        first && rest.empty() ? absl::Seconds(1) : ConsumeTimeUnit(rest);
    valid = number && unit;
    if (!valid) break;
    duration += *unit * (static_cast<double>(number->digits) / static_cast<double>(number->scale));
  }
  if (!valid || duration == absl::InfiniteDuration()) {
    return Error(reason::kBadRequest, Quote(text),
                 " is not a duration; write one like 30s, 5m or 1h30m");
  }
  return duration;
}

absl::StatusOr<Share> ParseShare(absl::string_view text) {
  absl::string_view rest = absl::StripAsciiWhitespace(text);
  const std::optional<Decimal> top = ConsumeDecimal(rest);
  std::optional<Decimal> bottom = Decimal{.digits = 1};
  if (absl::ConsumePrefix(&rest, "%")) {
    bottom->digits = 100;
  } else if (absl::ConsumePrefix(&rest, "/")) {
    rest = absl::StripLeadingAsciiWhitespace(rest);
    bottom = ConsumeDecimal(rest);
  }
  if (top && bottom && rest.empty()) {
    const absl::uint128 numerator = absl::uint128(top->digits) * bottom->scale;
    const absl::uint128 denominator = absl::uint128(bottom->digits) * top->scale;
    if (numerator > 0 && numerator <= denominator &&
        denominator <= std::numeric_limits<uint32_t>::max()) {
      const Share share{static_cast<uint32_t>(numerator), static_cast<uint32_t>(denominator)};
      const uint32_t divisor = std::gcd(share.numerator, share.denominator);
      return Share{share.numerator / divisor, share.denominator / divisor};
    }
  }
  return Error(reason::kBadRequest, Quote(text),
               " is not a share; write one above 0 and at most 1, like 1/4, 25% or 0.25");
}

}  // namespace devbroker
