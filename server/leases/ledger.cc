#include "server/leases/ledger.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>

namespace devbroker::server {
namespace {

size_t Slot(Use use) { return static_cast<size_t>(use); }

}  // namespace

Ledger::Ledger(std::span<const Device> devices) : devices_(devices) {
  for (const Device& device : devices) {
    Account& account = accounts_.emplace_back();
    account.units.assign(device.units(), Use::kFree);
    account.memory[Slot(Use::kFree)] = device.leasable_memory;
  }
}

Resources Ledger::Find(const Device& device, std::initializer_list<Use> uses) const {
  const Account& account = accounts_[device.index];
  Resources found;
  for (uint32_t unit = 0; unit < account.units.size(); ++unit) {
    if (std::ranges::count(uses, account.units[unit]) > 0) found.units.push_back(unit);
  }
  for (const Use use : uses) found.memory += account.memory[Slot(use)];
  return found;
}

std::vector<Resources> Ledger::FindAll(std::initializer_list<Use> uses) const {
  std::vector<Resources> found;
  found.reserve(devices_.size());
  for (const Device& device : devices_) found.push_back(Find(device, uses));
  return found;
}

bool Ledger::Has(const Device& device, const Resources& resources, Use use) const {
  const Account& account = accounts_[device.index];
  return resources.memory <= account.memory[Slot(use)] &&
         std::ranges::all_of(resources.units, [&](uint32_t unit) {
           return unit < account.units.size() && account.units[unit] == use;
         });
}

void Ledger::Move(const Device& device, const Resources& resources, Use from, Use to) {
  if (!Has(device, resources, from)) {
    std::cerr << "devbrokerd: the ledger of " << device.id << " does not balance\n";
    std::abort();
  }
  Account& account = accounts_[device.index];
  for (const uint32_t unit : resources.units) account.units[unit] = to;
  account.memory[Slot(from)] -= resources.memory;
  account.memory[Slot(to)] += resources.memory;
}

}  // namespace devbroker::server
