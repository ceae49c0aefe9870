#include "server/selection/selector.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/error.h"
#include "base/misspelling.h"
#include "base/text.h"
#include "server/inventory/words.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxSelectorBytes = 4096;
constexpr int32_t kKernelPoints = 1000;
constexpr int32_t kLevelZeroPoints = 50;
constexpr int32_t kMatchPoints = 1000;

bool IsLevelZero(const Device& device) { return device.backend == absl::string_view("level_zero"); }

int32_t DefaultPoints(hal::DeviceType type) {
  switch (type) {
    case hal::DeviceType::kGpu:
      return 500;
    case hal::DeviceType::kCpu:
      return 300;
    case hal::DeviceType::kAccelerator:
      return 75;
  }
  return 0;
}

// The name and the points of what the selector adds to the preference.
std::pair<absl::string_view, int32_t> OwnTerm(const Selector& selector, const Device& device) {
  if (std::holds_alternative<hal::DeviceType>(selector)) return {"type match", kMatchPoints};
  if (std::holds_alternative<AspectSelector>(selector)) return {"aspect match", kMatchPoints};
  return {hal::NameOf(device.info.type), DefaultPoints(device.info.type)};
}

bool LooksLikeId(absl::string_view word, const Inventory& inventory) {
  const auto ends_word = [](char c) { return c == ',' || c == ':' || !absl::ascii_isgraph(c); };
  return std::ranges::none_of(word, ends_word) &&
         std::ranges::any_of(inventory.backend_words(), [&](const std::string& backend) {
           return absl::StartsWith(word, absl::StrCat(backend, "-"));
         });
}

IdSelector Absent(const std::string& id, const Inventory& inventory) {
  std::string hint = "; its driver is missing, or failed to list every device.";
  if (!inventory.MayBeHidden(id)) {
    std::vector<std::string> ids;
    for (const Device& device : inventory.devices()) ids.push_back(device.id);
    hint = Suggestion(id, ids);
  }
  return {id, absl::StrCat("No device has the id ", Quote(id), hint.empty() ? "." : hint)};
}

std::string WhyType(const Device& device, hal::DeviceType wanted) {
  return absl::StrCat("its type is ", hal::NameOf(device.info.type), ", not ", hal::NameOf(wanted));
}

std::string WhyUnmatched(std::span<const Filter> filters, const Device& device) {
  if (filters.size() > 1) return "it matches none of the filters";
  const Filter& filter = filters.front();
  if (filter.backend && filter.backend != device.backend) {
    return absl::StrCat("its backend is ", device.backend, ", not ", *filter.backend);
  }
  if (filter.type && filter.type != device.info.type) return WhyType(device, *filter.type);
  return absl::StrCat("it is not number ", filter.number.value_or(0), ", from 0, of the ",
                      filter.backend || filter.type ? "matching" : "visible", " devices");
}

}  // namespace

absl::StatusOr<Selector> ParseSelector(absl::string_view text, const Inventory& inventory) {
  if (text.size() > kMaxSelectorBytes) {
    return Error(reason::kBadSelector, "the selector has ", text.size(), " bytes; the limit is ",
                 kMaxSelectorBytes);
  }
  const std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (text.empty() || word == "default") return DefaultSelector{};
  if (const std::optional<hal::DeviceType> type = TypeNamed(word)) return *type;
  const Device* named = inventory.Find(word);
  if (named != nullptr && named->index < inventory.devices().size()) return IdSelector{named->id};

  absl::StatusOr<std::vector<Filter>> filters = ParseFilters(text, inventory);
  if (filters.ok())
    return FilterSelector{*filters, Match(*filters, inventory.devices()), inventory.devices()};
  if (named != nullptr) {
    return IdSelector{named->id,
                      absl::StrCat("The allow-list hides the device ", Quote(named->id), ".")};
  }
  if (LooksLikeId(word, inventory)) return Absent(word, inventory);
  return std::move(filters).status();
}

std::string Describe(const Selector& selector) {
  if (const auto* type = std::get_if<hal::DeviceType>(&selector)) {
    return std::string(hal::NameOf(*type));
  }
  if (const auto* named = std::get_if<IdSelector>(&selector)) return named->id;
  if (const auto* filter = std::get_if<FilterSelector>(&selector)) {
    return absl::StrCat("filter '", Describe(filter->filters), "'");
  }
  return std::holds_alternative<AspectSelector>(selector) ? "any type" : "default";
}

std::optional<std::string> WhyRejected(const Selector& selector, const Device& device) {
  if (const auto* type = std::get_if<hal::DeviceType>(&selector)) {
    if (device.info.type != *type) return WhyType(device, *type);
  } else if (const auto* named = std::get_if<IdSelector>(&selector)) {
    if (device.id != named->id) return "it is not the device that was named";
  } else if (const auto* filter = std::get_if<FilterSelector>(&selector)) {
    if (filter->matches[device.index] == FilterMatch::kNone) {
      return WhyUnmatched(filter->filters, device);
    }
  }
  return std::nullopt;
}

int32_t PreferenceOf(const Device& device) {
  return (device.info.has_kernels ? kKernelPoints : 0) +
         (IsLevelZero(device) ? kLevelZeroPoints : 0);
}

int32_t ScoreOf(const Selector& selector, const Device& device) {
  return PreferenceOf(device) + OwnTerm(selector, device).second;
}

void AppendTerms(const Selector& selector, const Device& device, std::vector<ScoreTerm>& terms) {
  if (device.info.has_kernels) terms.push_back({"kernels", kKernelPoints});
  if (IsLevelZero(device)) terms.push_back({"level_zero", kLevelZeroPoints});
  const auto [name, points] = OwnTerm(selector, device);
  terms.push_back({std::string(name), points});
}

bool Pins(const Selector& selector, const Device& device) {
  const auto* filter = std::get_if<FilterSelector>(&selector);
  return filter != nullptr && filter->matches[device.index] == FilterMatch::kPinned;
}

std::string NoDeviceSentence(const Selector& selector) {
  if (const auto* type = std::get_if<hal::DeviceType>(&selector)) {
    return absl::StrCat("No device of requested type 'info::device_type::", hal::NameOf(*type),
                        "' available.");
  }
  const auto* named = std::get_if<IdSelector>(&selector);
  if (named != nullptr && !named->why_absent.empty()) return named->why_absent;
  const auto* filter = std::get_if<FilterSelector>(&selector);
  if (filter != nullptr && !filter->matches.empty() &&
      std::ranges::max(filter->matches) == FilterMatch::kNone) {
    return "Could not find a device that matches the specified filter(s)!";
  }
  return "No device of requested type available.";
}

}  // namespace devbroker::server
