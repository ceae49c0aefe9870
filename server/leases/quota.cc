#include "server/leases/quota.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "base/quantity.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

// Keeps the first excess that it is shown, or the first lasting one.
class ExcessFinder {
 public:
  template <typename Format>
  void Check(std::optional<uint64_t> limit, uint64_t held, uint64_t asked, Format format) {
    if (!limit || asked == 0 || held + asked <= *limit) return;
    const bool lasting = asked > *limit;
    if (found_ && (found_->lasting || !lasting)) return;
    found_ = {absl::StrCat("needs ", format(asked), ", and the owner has ", format(held),
                           " of a quota of ", format(*limit)),
              lasting};
  }

  void Check(const Allowance& allowance, Holdings::Amount held, Holdings::Amount asked,
             const std::string& kind) {
    Check(allowance.units, held.units, asked.units,
          [&](uint64_t units) { return Plural(units, kind + "unit"); });
    Check(allowance.memory, held.memory, asked.memory,
          [&](uint64_t bytes) { return absl::StrCat(FormatBytes(bytes), " of ", kind, "memory"); });
  }

  const std::optional<Obstacle>& found() const { return found_; }

 private:
  std::optional<Obstacle> found_;
};

Holdings::Amount OfType(const Holdings& holdings, hal::DeviceType type) {
  const auto found = holdings.by_type.find(type);
  return found == holdings.by_type.end() ? Holdings::Amount() : found->second;
}

}  // namespace

void Holdings::Add(const Device& device, const Resources& resources) {
  for (Amount* amount : {&in_all, &by_type[device.info.type]}) {
    amount->units += resources.units.size();
    amount->memory += resources.memory;
  }
}

std::optional<Obstacle> FindExcess(const Quota& quota, const Holdings& held,
                                   std::span<const Placement> placements) {
  Holdings asked;
  for (const Placement& placement : placements) asked.Add(*placement.device, placement.resources);
  ExcessFinder finder;
  finder.Check(quota.leases, held.leases, 1, [](uint64_t count) { return Plural(count, "lease"); });
  finder.Check(quota.in_all, held.in_all, asked.in_all, "");
  for (const auto& [type, allowance] : quota.by_type) {
    finder.Check(allowance, OfType(held, type), OfType(asked, type),
                 absl::StrCat(hal::NameOf(type), " "));
  }
  return finder.found();
}

}  // namespace devbroker::server
