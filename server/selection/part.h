// What a request wants from one device, and whether a device has it.

#ifndef DEVBROKER_SERVER_SELECTION_PART_H_
#define DEVBROKER_SERVER_SELECTION_PART_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/quantity.h"
#include "server/inventory/inventory.h"
#include "server/inventory/split.h"
#include "server/selection/aspects.h"
#include "server/selection/custom.h"
#include "server/selection/selector.h"

namespace devbroker::server {

struct WholeDevice {};
struct UnitCount {
  uint32_t count = 0;
};
// Whatever is not leased, so long as it is a unit or more: what a job with no lease borrows.
struct Unleased {};
// The device is only being named, so it serves however busy it is.
struct NoUnits {
  enum class Aim : uint8_t { kSynchronize, kFindInContext };
  Aim aim = Aim::kSynchronize;
};

// Whether the most leased device wins a tie, or the least.
enum class PlacementPolicy : uint8_t { kPack, kSpread };

// What runs on a lease. Numbered like devbroker.v1.LeaseUse, and stored by number.
enum class LeaseUse : uint8_t { kJobs = 1, kProgram };

struct Part {
  Selector selector;
  // A UnitSet has the numbers of Device::unit_ids. ByAffinity is all the units of one domain.
  std::variant<WholeDevice, UnitCount, Share, hal::UnitSet, ByAffinity, Unleased, NoUnits> size;
  std::optional<uint64_t> memory;
  bool fallback = false;
  Aspects aspects;
  CustomSelector custom;
  PlacementPolicy placement = PlacementPolicy::kPack;
  Isolation minimum_isolation;
  bool allow_closed = false;  // Accepts a cordoned or quarantined device, or Kubernetes's.
  bool for_kubernetes = false;
  LeaseUse use = LeaseUse::kJobs;  // Its request's.

  // What it asks of the request's earlier parts...
  std::optional<uint32_t> near_part;
  bool distinct_device = false;
  // ...and what that comes to, once they are placed.
  std::optional<uint32_t> near_node;
  std::vector<size_t> avoided;  // Device::index, ascending.
};

std::string Describe(const Part& part);

// Some of a device's `unit_ids` and some of its memory.
struct Resources {
  hal::UnitSet units;
  uint64_t memory = 0;
};

// Whether these have, or would take, every unit of the device's root.
bool IsWhole(const Device& device, const Resources& resources);
bool TakesWhole(const Part& part, const Device& device);

// What keeps a device from serving a part.
struct Obstacle {
  std::string reason;    // With what is needed and what there is.
  bool lasting = false;  // Whether an idle device would have it too.
};

// Nothing if `free` has the part's units and memory.
std::optional<Obstacle> FindShortfall(const Part& part, const Device& device,
                                      const Resources& free);

// What is free on the part's `near_node`, if that is enough for it.
std::optional<Resources> NearEnough(const Part& part, const Device& device, const Resources& free);

// What the part takes of `free`, which must have no shortfall. Units are near if they can be, and
// come from the shortest run of neighbours that is long enough, which keeps both the partition and
// what is left in one piece.
Resources Carve(const Part& part, const Device& device, const Resources& free);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_PART_H_
