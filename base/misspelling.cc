#include "base/misspelling.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace devbroker {
namespace {

constexpr size_t kShownBytes = 48;  // Of the part, and of what is on each side of it.

bool ContinuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

std::string Head(absl::string_view text) {
  if (text.size() <= kShownBytes) return Printable(text);
  size_t end = kShownBytes;
  while (end > 0 && ContinuesCharacter(text[end])) --end;
  return Printable(text.substr(0, end)) + "...";
}

std::string Tail(absl::string_view text) {
  if (text.size() <= kShownBytes) return Printable(text);
  size_t start = text.size() - kShownBytes;
  while (start < text.size() && ContinuesCharacter(text[start])) ++start;
  return "..." + Printable(text.substr(start));
}

// How many letters must be added, dropped, changed or swapped with a neighbour.
size_t Edits(absl::string_view from, absl::string_view to) {
  std::vector<size_t> before(to.size() + 1);
  std::vector<size_t> last(to.size() + 1);
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= from.size(); ++i) {
    std::swap(before, last);
    std::swap(last, row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      const size_t change = from[i - 1] == to[j - 1] ? 0 : 1;
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + change});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// Lower is nearer. A word that was cut short or given a prefix ranks after any slip of the keys.
std::optional<size_t> Distance(absl::string_view typed, absl::string_view word) {
  constexpr size_t kMaxEdits = 2;
  const size_t allowed = word.size() <= 4 ? 1 : kMaxEdits;
  if (typed.size() <= word.size() + allowed && word.size() <= typed.size() + allowed) {
    const size_t edits = Edits(typed, word);
    if (edits <= allowed && edits < std::min(typed.size(), word.size())) return edits;
  }
  const bool cut_short = typed.size() >= 3 && absl::StartsWith(word, typed);
  if (cut_short || absl::EndsWith(typed, absl::StrCat("_", word))) return kMaxEdits + 1;
  return std::nullopt;
}

}  // namespace

std::string Marked(absl::string_view text, absl::string_view part) {
  const size_t start = part.data() - text.data();
  return absl::StrCat("'", Tail(text.substr(0, start)), ">>", Head(part), "<<",
                      Head(text.substr(start + part.size())), "'");
}

std::optional<std::string> NearestWord(absl::string_view typed,
                                       std::span<const std::string> words) {
  const std::string lower = absl::AsciiStrToLower(typed);
  std::optional<std::string> nearest;
  size_t least = SIZE_MAX;
  for (const std::string& word : words) {
    const std::optional<size_t> distance = Distance(lower, absl::AsciiStrToLower(word));
    if (distance && *distance < least) {
      least = *distance;
      nearest = word;
    }
  }
  return nearest;
}

std::string Suggestion(absl::string_view typed, std::span<const std::string> words) {
  const std::optional<std::string> word = NearestWord(typed, words);
  return word ? absl::StrCat("; did you mean ", Quote(*word), "?") : "";
}

}  // namespace devbroker
