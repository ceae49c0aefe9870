#include "server/selection/filter.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/misspelling.h"
#include "base/status_macros.h"
#include "server/inventory/words.h"

namespace devbroker::server {
namespace {

// `part` is the view into `text` that is wrong.
absl::Status Invalid(absl::string_view text, absl::string_view part, absl::string_view why) {
  return Error(reason::kBadSelector, "Invalid filter string! In ", Marked(text, part), ", ", why);
}

std::string WhyUnknown(absl::string_view token, const Inventory& inventory) {
  std::vector<std::string> words = {"default"};
  for (const Device& device : inventory.devices()) words.push_back(device.id);
  if (std::ranges::any_of(words, [&](const auto& w) { return absl::EqualsIgnoreCase(w, token); })) {
    return "the marked word is a whole selector, and can't be part of a filter";
  }
  if (IsDigits(token)) return "a number is at most 2147483647";

  words.insert(words.begin(), inventory.backend_words().begin(), inventory.backend_words().end());
  words.insert(words.begin(), TypeWords().begin(), TypeWords().end());
  const std::string suggestion = Suggestion(token, words);
  const bool dotted = absl::ascii_isdigit(token.front()) && absl::StrContains(token, '.');
  if (dotted || token.find_first_of("*!;") != absl::string_view::npos) {
    return "'*', '!', ';' and dots belong to allow-lists; a filter is like 'cuda:gpu:1,cpu'";
  }
  return absl::StrCat("the marked word is not a backend, a type, a number or a device id",
                      suggestion);
}

// Adds `token`, a view into `text`, to `filter`.
absl::Status AddToken(absl::string_view text, absl::string_view token, const Inventory& inventory,
                      Filter& filter) {
  const auto set_once = [&](auto& member, const auto& value, const char* kind) {
    if (member) {
      return Invalid(text, token,
                     absl::StrCat("a filter has a second ", kind, "; put ',' between filters"));
    }
    member = value;
    return absl::OkStatus();
  };
  const std::string word = absl::AsciiStrToLower(token);
  if (const auto type = TypeNamed(word)) return set_once(filter.type, type, "type");
  if (const auto number = NumberIn(word)) return set_once(filter.number, number, "number");
  if (std::ranges::count(inventory.backend_words(), word) > 0) {
    return set_once(filter.backend, word, "backend");
  }
  return Invalid(text, token, WhyUnknown(token, inventory));
}

void AppendFilter(std::string* out, const Filter& filter) {
  std::vector<std::string> tokens;
  if (filter.backend) tokens.push_back(*filter.backend);
  if (filter.type) tokens.emplace_back(hal::NameOf(*filter.type));
  if (filter.number) tokens.push_back(absl::StrCat(*filter.number));
  absl::StrAppend(out, absl::StrJoin(tokens, ":"));
}

// The places in `devices` of those that have the filter's backend and type.
std::vector<size_t> PlacesOfKind(const Filter& filter, std::span<const Device> devices) {
  std::vector<size_t> places;
  for (size_t i = 0; i < devices.size(); ++i) {
    if ((!filter.backend || filter.backend == devices[i].backend) &&
        (!filter.type || filter.type == devices[i].info.type)) {
      places.push_back(i);
    }
  }
  return places;
}

}  // namespace

absl::StatusOr<std::vector<Filter>> ParseFilters(absl::string_view text,
                                                 const Inventory& inventory) {
  std::vector<Filter> filters;
  for (const absl::string_view piece : absl::StrSplit(text, ',')) {
    Filter filter;
    for (const absl::string_view token : absl::StrSplit(piece, ':', absl::SkipWhitespace())) {
      RETURN_IF_ERROR(AddToken(text, absl::StripAsciiWhitespace(token), inventory, filter));
    }
    if (filter != Filter{}) filters.push_back(std::move(filter));
  }
  if (filters.empty()) return Invalid(text, text, "there is no backend, type or number");
  return filters;
}

std::string Describe(std::span<const Filter> filters) {
  return absl::StrJoin(filters, ",", AppendFilter);
}

std::vector<FilterMatch> Match(std::span<const Filter> filters, std::span<const Device> devices) {
  // A long string has a thousand filters, but only a few kinds of them.
  using Kind = std::pair<std::optional<std::string>, std::optional<hal::DeviceType>>;
  std::map<Kind, std::vector<size_t>> places_by_kind;
  std::vector<FilterMatch> matches(devices.size(), FilterMatch::kNone);
  for (const Filter& filter : filters) {
    const auto [kind, is_new] = places_by_kind.try_emplace({filter.backend, filter.type});
    if (is_new) kind->second = PlacesOfKind(filter, devices);
    const std::vector<size_t>& places = kind->second;
    if (filter.number) {
      if (*filter.number < places.size()) matches[places[*filter.number]] = FilterMatch::kPinned;
      continue;
    }
    const FilterMatch match =
        filter.type || filter.backend == "native_cpu" ? FilterMatch::kPinned : FilterMatch::kLoose;
    for (const size_t place : places) matches[place] = std::max(matches[place], match);
  }
  return matches;
}

}  // namespace devbroker::server
