#include "base/text.h"

#include <array>
#include <bit>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace devbroker {
namespace {

struct Character {
  absl::string_view bytes;
  std::optional<uint32_t> code;  // Empty for a byte that is not UTF-8.
};

Character FirstCharacter(absl::string_view text) {
  constexpr std::array<uint32_t, 5> kSmallestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return {text.substr(0, 1), lead};
  const Character invalid{text.substr(0, 1), std::nullopt};
  if (length == 1 || length > 4 || length > text.size()) return invalid;
  uint32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return invalid;
    code = code << 6 | (text[i] & 0x3f);
  }
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kSmallestOfLength[length] || code > 0x10ffff || surrogate) return invalid;
  return {text.substr(0, length), code};
}

bool IsControl(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string Printable(absl::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [bytes, code] = FirstCharacter(text);
    if (code && !IsControl(*code)) {
      absl::StrAppend(&result, bytes);
    } else {
      absl::StrAppend(&result, absl::CHexEscape(bytes));
    }
    text.remove_prefix(bytes.size());
  }
  return result;
}

std::string Quote(absl::string_view text) {
  constexpr size_t kMaxBytes = 200;
  return absl::StrCat("'", Printable(text.substr(0, kMaxBytes)),
                      text.size() > kMaxBytes ? "...'" : "'");
}

std::string JsonString(absl::string_view text) {
  std::string result = "\"";
  while (!text.empty()) {
    const auto [bytes, code] = FirstCharacter(text);
    if (!code || IsControl(*code)) {
      absl::StrAppendFormat(&result, "\\u%04x", code.value_or(0xfffd));
    } else {
      absl::StrAppend(&result, *code == '"' || *code == '\\' ? "\\" : "", bytes);
    }
    text.remove_prefix(bytes.size());
  }
  return result + '"';
}

std::string Plural(uint64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace devbroker
