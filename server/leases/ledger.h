#ifndef DEVBROKER_SERVER_LEASES_LEDGER_H_
#define DEVBROKER_SERVER_LEASES_LEDGER_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "server/inventory/inventory.h"
#include "server/selection/part.h"

namespace devbroker::server {

// What a unit, or a byte of memory, is doing.
enum class Use : uint8_t { kFree, kLeased, kEnding, kBorrowed };

// Whether the two are one device, or one is a part of the other.
bool Overlap(const Device& a, const Device& b);

// Accounts for every unit and byte of every device, hidden or not; each has exactly one use. A part
// has its root's units, and its memory is charged to it and to each ancestor. Not thread-safe.
class Ledger {
 public:
  explicit Ledger(const Inventory& inventory);

  std::span<const Device> visible() const { return visible_; }

  // What the device would have free if all that has one of `uses` were free. For memory, that is
  // the least among the device and its ancestors.
  Resources Free(const Device& device, std::initializer_list<Use> uses = {}) const;
  // The same for each visible device.
  std::vector<Resources> FreeOfVisible(std::initializer_list<Use> uses = {}) const;

  // A copy in which all that has one of `uses` is free.
  Ledger Freeing(std::initializer_list<Use> uses) const;

  // Whether a job has any of the device's units, through whichever device it borrowed them.
  bool IsLent(const Device& device) const;

  // Whether all of `resources` are the device's and have that use.
  bool Has(const Device& device, const Resources& resources, Use use) const;

  // Stops the program unless Has(device, resources, from): a double booking is worse than a crash.
  void Move(const Device& device, const Resources& resources, Use from, Use to);

 private:
  struct Account {
    size_t first_unit = 0;                // Where its root's units begin in `units_`.
    std::array<uint64_t, 4> memory = {};  // By use.
  };

  std::span<const Device> visible_;
  std::vector<Account> accounts_;  // By Device::index.
  std::vector<Use> units_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_LEDGER_H_
