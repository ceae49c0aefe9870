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

// Accounts for every unit and byte of every device, each of which has exactly one use. Not
// thread-safe.
class Ledger {
 public:
  explicit Ledger(std::span<const Device> devices);

  // The device's units and memory that have any of `uses`.
  Resources Find(const Device& device, std::initializer_list<Use> uses) const;
  // The same for each device.
  std::vector<Resources> FindAll(std::initializer_list<Use> uses) const;

  // Whether all of `resources` exist and have that use.
  bool Has(const Device& device, const Resources& resources, Use use) const;

  // Stops the program unless Has(device, resources, from): a double booking is worse than a crash.
  void Move(const Device& device, const Resources& resources, Use from, Use to);

 private:
  struct Account {
    std::vector<Use> units;
    std::array<uint64_t, 4> memory = {};  // By use.
  };

  std::span<const Device> devices_;
  std::vector<Account> accounts_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_LEDGER_H_
