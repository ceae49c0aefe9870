// Selectors and filter strings, as in --device.

#include "server/selection/selector.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/machine.h"

namespace devbroker {

void Fuzz(absl::string_view input) {
  const server::Inventory& inventory = server::MixedInventory();
  const absl::StatusOr<server::Selector> selector = server::ParseSelector(input, inventory);
  if (!selector.ok()) return RequireFit(selector.status());
  const std::string words = Describe(*selector) + NoDeviceSentence(*selector);
  Require(Printable(words) == words, "a selector's description is printable");
  for (const server::Device& device : inventory.devices()) {
    Require(WhyRejected(*selector, device) || ScoreOf(*selector, device) >= 0,
            "a device is scored or rejected");
  }
  if (const auto* parsed = std::get_if<server::FilterSelector>(&*selector)) {
    const auto again = server::ParseFilters(Describe(parsed->filters), inventory);
    Require(again.ok() && *again == parsed->filters, "filters are read back as they are written");
  }
}

}  // namespace devbroker
