// Allow-lists, in the language of ONEAPI_DEVICE_SELECTOR.

#include <string>
#include <vector>

#include "server/inventory/allow_list.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/machine.h"

namespace devbroker {

void Fuzz(absl::string_view input) {
  static const auto* const backends = new std::vector(BackendWords(server::MixedMachine()));
  const absl::StatusOr<server::AllowList> list = server::ParseAllowList(input, *backends);
  if (!list.ok()) return RequireFit(list.status());
  for (const server::AllowTarget& target : list->accepts) {
    const auto again = server::ParseAllowList(Describe(target), *backends);
    Require(again.ok() && Describe(again->accepts.at(0)) == Describe(target),
            "a target is read back as it is written");
  }
  const server::Inventory inventory(server::MixedMachine(), 0, *list);
  for (const server::Device& device : inventory.devices()) {
    Require(server::MixedInventory().Find(device.id) != nullptr,
            "it shows only devices that exist");
  }
}

}  // namespace devbroker
