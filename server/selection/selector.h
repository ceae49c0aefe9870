// Selectors and their scores, which are those of the DPC++ SYCL runtime.

#ifndef DEVBROKER_SERVER_SELECTION_SELECTOR_H_
#define DEVBROKER_SERVER_SELECTION_SELECTOR_H_

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/inventory/inventory.h"
#include "server/selection/decision.h"

namespace devbroker::server {

struct DefaultSelector {};
struct IdSelector {
  std::string id;
};
using Selector = std::variant<DefaultSelector, hal::DeviceType, IdSelector>;

// Reads "default" (or nothing), "gpu", "cpu", "accelerator" or a device id, in any letter case.
absl::StatusOr<Selector> ParseSelector(absl::string_view text);

std::string Describe(const Selector& selector);

// The part of a score that has nothing to do with the selector. It also breaks ties.
int32_t PreferenceOf(const Device& device);

// The selector's opinion of a device, whatever is free on it.
Candidate Score(const Selector& selector, const Device& device);

// What to say when the selector finds nothing.
std::string NoDeviceSentence(const Selector& selector);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_SELECTOR_H_
