#include "server/inventory/exposure.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

using Levels = std::span<const std::optional<uint32_t>>;

// A target, and what it has met on its way through the machine.
class Search {
 public:
  explicit Search(AllowTarget target) : target_(std::move(target)) {}

  const AllowTarget& target() const { return target_; }

  // `number` counts the roots of the same backend.
  bool MatchesRoot(const DeviceTree& root, uint32_t number) {
    if (target_.backend && *target_.backend != root.backend) return false;
    most_roots_ = std::max(most_roots_, number + 1);
    const bool matches = target_.type.value_or(root.info.type) == root.info.type &&
                         target_.levels.front().value_or(number) == number;
    matched_ |= matches;
    return matches;
  }

  // Adds the devices that the target names within a root that it matches.
  void Collect(const DeviceTree& root, std::vector<const DeviceTree*>& found) {
    Descend(root, Levels(target_.levels).subspan(1), found);
  }

  // Why the target names less than it seems to, if it does.
  std::optional<std::string> Shortfall() const {
    if (!matched_) return absl::StrCat("matches nothing: ", WhyNoRoot());
    if (dead_ends_ == 0) return std::nullopt;
    const size_t children = first_dead_end_->sub_devices.size();
    return absl::StrCat(
        "finds nothing in ", first_dead_end_->id, ", which has ",
        children == 0 ? "no sub-devices" : Plural(children, "sub-device") + ", numbered from 0",
        dead_ends_ > 1 ? ", nor in " + Plural(dead_ends_ - 1, "other device") : "");
  }

 private:
  void Descend(const DeviceTree& device, Levels levels, std::vector<const DeviceTree*>& found) {
    if (levels.empty()) {
      found.push_back(&device);
    } else if (levels.front().value_or(0) >= device.sub_devices.size()) {
      if (dead_ends_++ == 0) first_dead_end_ = &device;
    } else if (levels.front()) {
      Descend(device.sub_devices[*levels.front()], levels.subspan(1), found);
    } else {
      for (const DeviceTree& child : device.sub_devices) Descend(child, levels.subspan(1), found);
    }
  }

  std::string WhyNoRoot() const {
    const std::string owner = target_.backend.value_or("the machine");
    if (most_roots_ == 0) return absl::StrCat(owner, " has no device");
    if (target_.type) return absl::StrCat(owner, " has no ", hal::NameOf(*target_.type));
    return absl::StrCat(target_.backend ? owner + " has " : "no backend has more than ",
                        Plural(most_roots_, "device"), ", numbered from 0");
  }

  AllowTarget target_;
  uint32_t most_roots_ = 0;  // In any one backend that the target covers.
  bool matched_ = false;
  size_t dead_ends_ = 0;  // Devices that lack the child that the target goes on to.
  const DeviceTree* first_dead_end_ = nullptr;
};

std::vector<std::string> WarningsOf(std::span<const Search> accepts,
                                    std::span<const Search> discards) {
  std::vector<std::string> warnings;
  const auto warn = [&](const char* sign, const Search& search, const std::string& words) {
    std::string warning =
        absl::StrCat("the allow-list's '", sign, Describe(search.target()), "' ", words);
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(std::move(warning));
  };
  for (const Search& search : accepts) {
    if (const auto shortfall = search.Shortfall()) warn("", search, *shortfall);
  }
  for (const Search& search : discards) {
    if (const auto shortfall = search.Shortfall()) warn("!", search, *shortfall);
    if (search.target().levels.size() > 1) {
      warn("!", search, "hides the whole root, since a discard ignores what follows a dot");
    }
  }
  return warnings;
}

}  // namespace

Exposure Expose(std::span<const DeviceTree> roots, const AllowList& allow) {
  std::vector<Search> accepts(allow.accepts.begin(), allow.accepts.end());
  std::vector<Search> discards(allow.discards.begin(), allow.discards.end());
  Exposure exposure;
  std::map<std::string, uint32_t> counts;
  absl::flat_hash_set<const DeviceTree*> listed;
  for (const DeviceTree& root : roots) {
    const uint32_t number = counts[root.backend]++;
    bool discarded = false;
    for (Search& search : discards) discarded |= search.MatchesRoot(root, number);

    std::vector<const DeviceTree*> found;
    if (accepts.empty() && !discarded) found.push_back(&root);
    for (Search& search : accepts) {
      if (search.MatchesRoot(root, number) && !discarded) search.Collect(root, found);
    }
    for (const DeviceTree* device : found) {
      if (listed.insert(device).second) exposure.visible.push_back(device);
    }
  }
  exposure.warnings = WarningsOf(accepts, discards);
  return exposure;
}

}  // namespace devbroker::server
