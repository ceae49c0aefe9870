#include "server/leases/ledger.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <utility>

namespace devbroker::server {
namespace {

size_t Slot(Use use) { return static_cast<size_t>(use); }

// For each use, 1 if it is kFree or among `uses`, else 0.
std::array<uint8_t, 4> CountedAsFree(std::initializer_list<Use> uses) {
  std::array<uint8_t, 4> counted = {};
  counted[Slot(Use::kFree)] = 1;
  for (const Use use : uses) counted[Slot(use)] = 1;
  return counted;
}

bool IsWithin(const Device& part, const Device& whole) {
  return &part == &whole || (part.parent != nullptr && IsWithin(*part.parent, whole));
}

}  // namespace

bool Overlap(const Device& a, const Device& b) { return IsWithin(a, b) || IsWithin(b, a); }

Ledger::Ledger(const Inventory& inventory)
    : visible_(inventory.devices()), accounts_(inventory.all().size()) {
  for (const Device& device : inventory.all()) {
    if (device.parent != nullptr) continue;
    accounts_[device.index].first_unit = units_.size();
    units_.resize(units_.size() + device.units(), Use::kFree);
  }
  for (const Device& device : inventory.all()) {
    Account& account = accounts_[device.index];
    account.first_unit = accounts_[device.root().index].first_unit;
    account.memory[Slot(Use::kFree)] = device.leasable_memory;
  }
}

Resources Ledger::Free(const Device& device, std::initializer_list<Use> uses) const {
  const std::array<uint8_t, 4> counted = CountedAsFree(uses);
  const Use* const states = &units_[accounts_[device.index].first_unit];
  Resources free{hal::UnitSet(device.units()), device.leasable_memory};
  // A selection runs this for every unit of every device. So it has no branch to mispredict, and
  // does not fetch a root's numbers, which count from 0.
  auto kept = free.units.begin();
  const auto keep_if_free = [&](uint32_t unit) {
    *kept = unit;
    kept += counted[Slot(states[unit])];
  };
  if (device.parent == nullptr) {
    for (uint32_t unit = 0, units = device.units(); unit < units; ++unit) keep_if_free(unit);
  } else {
    std::ranges::for_each(device.unit_ids, keep_if_free);
  }
  free.units.erase(kept, free.units.end());

  for (const Device* level = &device; level != nullptr; level = level->parent) {
    const Account& account = accounts_[level->index];
    uint64_t memory = 0;
    for (size_t slot = 0; slot < counted.size(); ++slot) {
      memory += counted[slot] * account.memory[slot];
    }
    free.memory = std::min(free.memory, memory);
  }
  return free;
}

std::vector<Resources> Ledger::FreeOfVisible(std::initializer_list<Use> uses) const {
  std::vector<Resources> free;
  free.reserve(visible_.size());
  for (const Device& device : visible_) free.push_back(Free(device, uses));
  return free;
}

Ledger Ledger::Freeing(std::initializer_list<Use> uses) const {
  Ledger copy = *this;
  for (const Use use : uses) {
    std::ranges::replace(copy.units_, use, Use::kFree);
    for (Account& account : copy.accounts_) {
      const uint64_t freed = std::exchange(account.memory[Slot(use)], 0);
      account.memory[Slot(Use::kFree)] += freed;
    }
  }
  return copy;
}

bool Ledger::IsLent(const Device& device) const {
  const size_t first = accounts_[device.index].first_unit;
  return std::ranges::any_of(device.unit_ids,
                             [&](uint32_t unit) { return units_[first + unit] == Use::kBorrowed; });
}

bool Ledger::Has(const Device& device, const Resources& resources, Use use) const {
  for (const Device* level = &device; level != nullptr; level = level->parent) {
    if (accounts_[level->index].memory[Slot(use)] < resources.memory) return false;
  }
  const size_t first = accounts_[device.index].first_unit;
  return std::ranges::includes(device.unit_ids, resources.units) &&
         std::ranges::all_of(resources.units,
                             [&](uint32_t unit) { return units_[first + unit] == use; });
}

void Ledger::Move(const Device& device, const Resources& resources, Use from, Use to) {
  if (!Has(device, resources, from)) {
    std::cerr << "devbrokerd: the ledger of " << device.id << " does not balance\n";
    std::abort();
  }
  const size_t first = accounts_[device.index].first_unit;
  for (const uint32_t unit : resources.units) units_[first + unit] = to;
  for (const Device* level = &device; level != nullptr; level = level->parent) {
    accounts_[level->index].memory[Slot(from)] -= resources.memory;
    accounts_[level->index].memory[Slot(to)] += resources.memory;
  }
}

}  // namespace devbroker::server
