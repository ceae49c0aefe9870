// Selectors and their scores, which are those of the DPC++ SYCL runtime.

#ifndef DEVBROKER_SERVER_SELECTION_SELECTOR_H_
#define DEVBROKER_SERVER_SELECTION_SELECTOR_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/inventory/inventory.h"
#include "server/selection/decision.h"
#include "server/selection/filter.h"

namespace devbroker::server {

struct DefaultSelector {};
// Scores every type alike, and leaves the rejecting to a part's required aspects.
struct AspectSelector {};
struct IdSelector {
  std::string id;
  std::string why_absent;  // A sentence, if no visible device has the id.
};
struct FilterSelector {
  std::vector<Filter> filters;
  std::vector<FilterMatch> matches;  // For each of `devices`.
  std::span<const Device> devices;   // Those that were visible when it was read.
};
using Selector =
    std::variant<DefaultSelector, hal::DeviceType, IdSelector, FilterSelector, AspectSelector>;

// Reads, in any letter case: "default" or nothing, a bare type, a device id or a filter string.
absl::StatusOr<Selector> ParseSelector(absl::string_view text, const Inventory& inventory);

std::string Describe(const Selector& selector);

// Why the selector rejects a device, whatever is free on it; nothing if it does not.
std::optional<std::string> WhyRejected(const Selector& selector, const Device& device);

// The part of a score that has nothing to do with the selector. It also breaks ties.
int32_t PreferenceOf(const Device& device);

// The score of a device that is not rejected, and the terms that add up to it.
int32_t ScoreOf(const Selector& selector, const Device& device);
void AppendTerms(const Selector& selector, const Device& device, std::vector<ScoreTerm>& terms);

// Whether the selector asks for this device's type in so many words, which makes it no fallback.
bool Pins(const Selector& selector, const Device& device);

// What to say when a request with this selector accepts no device.
std::string NoDeviceSentence(const Selector& selector);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_SELECTOR_H_
