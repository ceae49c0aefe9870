// What a request wants from one device, and whether a device has it.

#ifndef DEVBROKER_SERVER_SELECTION_PART_H_
#define DEVBROKER_SERVER_SELECTION_PART_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "base/quantity.h"
#include "server/inventory/inventory.h"
#include "server/selection/selector.h"

namespace devbroker::server {

struct WholeDevice {};
struct UnitCount {
  uint32_t count = 0;
};
// Whatever is not leased, so long as it is a unit or more: what a job with no lease borrows.
struct Unleased {};
// The device is only being named, to synchronize it, so it serves however busy it is.
struct NoUnits {};

struct Part {
  Selector selector;
  std::variant<WholeDevice, UnitCount, Share, hal::UnitSet, Unleased, NoUnits> size;
  std::optional<uint64_t> memory;
  bool fallback = false;
};

std::string Describe(const Part& part);

// Some units of a device and some of its memory.
struct Resources {
  hal::UnitSet units;
  uint64_t memory = 0;
};

// All that can be leased of a device.
Resources AllOf(const Device& device);

// The least that a part takes of a device.
struct Demand {
  uint32_t units = 0;
  uint64_t memory = 0;
};
Demand DemandOf(const Part& part, const Device& device);

// Why the device could not serve the part even if it were idle; nothing if it could.
std::optional<std::string> WhyNever(const Part& part, const Device& device);

// Why `free` does not serve the part, with what is needed and what is free; nothing if it does.
std::optional<std::string> WhyNotNow(const Part& part, const Device& device, const Resources& free);

// What the part takes of `free`, which must serve it. Units come from the shortest run of
// neighbours that is long enough, which keeps both the partition and what is left in one piece.
Resources Carve(const Part& part, const Device& device, const Resources& free);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_PART_H_
