#include "server/inventory/allow_list.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/misspelling.h"
#include "base/status_macros.h"
#include "server/inventory/device_tree.h"
#include "server/inventory/words.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxAllowListBytes = 4096;
constexpr absl::string_view kNotAFilter = "an allow-list is not a filter string: ";

// The pieces are views into `text`, less the spaces around them.
std::vector<absl::string_view> Pieces(absl::string_view text, char separator) {
  std::vector<absl::string_view> pieces = absl::StrSplit(text, separator);
  for (absl::string_view& piece : pieces) piece = absl::StripAsciiWhitespace(piece);
  return pieces;
}

class Parser {
 public:
  Parser(absl::string_view text, std::span<const std::string> backends)
      : text_(text), backends_(backends) {}

  absl::StatusOr<AllowList> Parse() && {
    for (const absl::string_view term : Pieces(text_, ';')) {
      if (!term.empty()) RETURN_IF_ERROR(AddTerm(term));
    }
    if (list_.accepts.empty() && list_.discards.empty()) {
      return Bad(text_, "it is empty; to show every device, leave it unset or write '*:*'");
    }
    return std::move(list_);
  }

 private:
  template <typename... Words>
  absl::Status Bad(absl::string_view part, const Words&... words) const {
    return Error(reason::kBadSelector, "invalid allow-list ", Marked(text_, part), ": ", words...);
  }

  bool IsBackend(const std::string& lower) const {
    return lower == "*" || std::ranges::count(backends_, lower) > 0;
  }

  absl::Status AddTerm(absl::string_view term) {
    absl::string_view rest = term;
    const bool discard = absl::ConsumePrefix(&rest, "!");
    const std::vector<absl::string_view> sides = Pieces(rest, ':');
    if (sides.size() == 1) return NoColon(term, sides[0], discard ? "!" : "");
    if (sides.size() > 2) return SecondColon(rest, sides[1]);
    ASSIGN_OR_RETURN(const std::optional<std::string> backend, ReadBackend(sides[0]));

    std::vector<AllowTarget>& targets = discard ? list_.discards : list_.accepts;
    const size_t before = targets.size();
    for (const absl::string_view word : Pieces(sides[1], ',')) {
      if (word.empty()) continue;
      ASSIGN_OR_RETURN(targets.emplace_back(), ReadTarget(word));
      targets.back().backend = backend;
    }
    if (targets.size() == before) {
      return Bad(sides[1], "a target is missing; write '*' for all of the backend's devices");
    }
    if (!discard && !list_.discards.empty()) {
      return Bad(term, "this term accepts, and so must come before every '!' term");
    }
    return absl::OkStatus();
  }

  absl::Status NoColon(absl::string_view term, absl::string_view word,
                       absl::string_view sign) const {
    constexpr absl::string_view kForm = "a term has the form backend:target";
    const std::string lower = absl::AsciiStrToLower(word);
    if (TypeNamed(lower) || NumberIn(lower)) {
      return Bad(term, kNotAFilter, kForm, "; did you mean '", sign, "*:", lower, "'?");
    }
    if (const auto near = lower == "*" ? lower : NearestWord(lower, backends_)) {
      return Bad(term, kForm, "; did you mean '", sign, *near, ":*'?");
    }
    return Bad(term, kForm, ", such as 'cuda:0' or '*:gpu'");
  }

  absl::Status SecondColon(absl::string_view term, absl::string_view between) const {
    const absl::string_view part = term.substr(term.find(':', term.find(':') + 1));
    if (between.find_first_of(", ") != absl::string_view::npos) {
      return Bad(part, "a term has one colon; put ';' between terms, as in 'cuda:0;hip:0'");
    }
    return Bad(part, kNotAFilter,
               "a term has one colon, and after it a type or a number, as in 'cuda:gpu' or "
               "'cuda:1'");
  }

  absl::StatusOr<std::optional<std::string>> ReadBackend(absl::string_view word) const {
    const std::string lower = absl::AsciiStrToLower(word);
    if (IsBackend(lower)) return lower == "*" ? std::nullopt : std::optional(lower);
    if (lower.empty()) return Bad(word, "the backend is missing; write '*' for any");
    if (TypeNamed(lower)) {
      return Bad(word, kNotAFilter, "a term starts with a backend, as in '*:", lower, "'");
    }
    return Bad(word, "this is not a backend (", absl::StrJoin(backends_, ", "), " or *)",
               Suggestion(lower, backends_));
  }

  absl::StatusOr<AllowTarget> ReadTarget(absl::string_view target) const {
    const std::vector<absl::string_view> words = Pieces(target, '.');
    if (const auto type = TypeNamed(absl::AsciiStrToLower(words[0]))) {
      if (words.size() == 1) return AllowTarget{.type = type};
      return Bad(target.substr(target.find('.')),
                 "a dot can't follow a type; name sub-devices as in '0.*' or '*.*'");
    }
    std::vector<std::optional<uint32_t>> levels;
    for (const absl::string_view word : words) {
      if (word.empty()) return Bad(word, "a number or '*' is missing");
      if (levels.size() > kSubDeviceLevels) return Bad(word, "a target has at most three levels");
      const std::optional<uint32_t> number = NumberIn(word);
      if (!number && word != "*") return NotALevel(word, levels.empty());
      if (number && !levels.empty() && !levels.back()) {
        return Bad(word, "a number can't follow '*'");
      }
      levels.push_back(number);
    }
    return AllowTarget{.levels = std::move(levels)};
  }

  absl::Status NotALevel(absl::string_view word, bool is_first) const {
    if (IsDigits(word)) return Bad(word, "a number is at most 2147483647");
    if (!is_first) return Bad(word, "a sub-device is named by a number or '*'");
    if (absl::StartsWith(word, "!")) {
      return Bad(word, "'!' goes before a whole term, as in 'cuda:*;!cuda:0'");
    }
    if (absl::ascii_isdigit(word[0]) && absl::StrContains(word, '-')) {
      return Bad(word, "there are no ranges; list the numbers, as in '0,1,2'");
    }
    if (IsBackend(absl::AsciiStrToLower(word))) {
      return Bad(word, kNotAFilter, "a backend starts a term of its own, after ';'");
    }
    return Bad(word, "this is not a target (", absl::StrJoin(TypeWords(), ", "), ", a number or *)",
               Suggestion(word, TypeWords()));
  }

  const absl::string_view text_;
  const std::span<const std::string> backends_;
  AllowList list_;
};

}  // namespace

std::string Describe(const AllowTarget& target) {
  const auto level = [](std::string* out, std::optional<uint32_t> number) {
    absl::StrAppend(out, number ? absl::StrCat(*number) : "*");
  };
  return absl::StrCat(target.backend.value_or("*"), ":",
                      target.type ? std::string(hal::NameOf(*target.type))
                                  : absl::StrJoin(target.levels, ".", level));
}

absl::StatusOr<AllowList> ParseAllowList(absl::string_view text,
                                         std::span<const std::string> backend_words) {
  if (text.size() > kMaxAllowListBytes) {
    return Error(reason::kBadSelector, "the allow-list has ", text.size(), " bytes; the limit is ",
                 kMaxAllowListBytes);
  }
  return Parser(text, backend_words).Parse();
}

}  // namespace devbroker::server
