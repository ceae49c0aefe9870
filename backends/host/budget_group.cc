#include "backends/host/budget_group.h"

#include <algorithm>

#include "base/error.h"
#include "base/quantity.h"

namespace devbroker::host {
namespace {

// How far `amount` exceeds `bound`, if it does.
uint64_t Excess(uint64_t amount, uint64_t bound) { return amount - std::min(amount, bound); }

absl::Status OverBudget(uint64_t bytes, uint64_t room) {
  return WithDetail(Error(reason::kOverBudget, "the job needs ", FormatBytes(bytes),
                          " more of device memory, and its budget has ", FormatBytes(room),
                          " free; delete a buffer, or lease more memory"),
                    "needed_bytes", bytes);
}

}  // namespace

void BudgetGroup::Join(const Holding& holding) {
  const MutexLock lock(mutex_);
  holdings_.push_back(&holding);
  allowances_ += holding.allowance;
  shared_ = holdings_.size() > 1;
}

void BudgetGroup::Leave(const Holding& holding) {
  const MutexLock lock(mutex_);
  std::erase(holdings_, &holding);
  allowances_ -= holding.allowance;
  shared_ = holdings_.size() > 1;
  changed_.NotifyAll();
}

void BudgetGroup::SetBudget(uint64_t bytes) {
  const MutexLock lock(mutex_);
  if (budget_ != bytes) changed_.NotifyAll();
  budget_ = bytes;
}

uint64_t BudgetGroup::RoomFor(const Claim& claim) const {
  const MutexLock lock(mutex_);
  return Room(claim);
}

absl::StatusOr<uint64_t> BudgetGroup::Reserve(Claim& claim, uint64_t least, uint64_t most) {
  const MutexLock lock(mutex_);
  while (Room(claim) < least) {
    const uint64_t room_alone = Excess(budget_ + kWorkingAllowance, kept_ + claim.held);
    if (room_alone < least) return OverBudget(least, room_alone);
    if (right_of_way_ == nullptr) right_of_way_ = &claim;
    if (right_of_way_ != &claim && claim.held > kWorkingAllowance) {
      claim.gave_way = true;
      return OverBudget(least, Room(claim));
    }
    changed_.Wait(mutex_);
  }
  const uint64_t bytes = std::min(most, Room(claim));
  SetHeld(claim, claim.held + bytes);
  return bytes;
}

bool BudgetGroup::Reuse(Claim& claim, Holding& from, uint64_t bytes) {
  const MutexLock lock(mutex_);
  if (Room(claim) < bytes) return false;
  SetHeld(claim, claim.held + bytes);
  from.idle -= bytes;
  changed_.NotifyAll();
  return true;
}

void BudgetGroup::Keep(Claim& claim, uint64_t bytes) {
  const MutexLock lock(mutex_);
  SetHeld(claim, claim.held - bytes);
  kept_ += bytes;
  changed_.NotifyAll();
}

void BudgetGroup::Release(Claim* claim, Holding* to, uint64_t bytes) {
  const MutexLock lock(mutex_);
  if (claim != nullptr) {
    SetHeld(*claim, claim->held - bytes);
  } else {
    kept_ -= bytes;
  }
  if (to != nullptr) to->idle += bytes;
  changed_.NotifyAll();
}

void BudgetGroup::End(const Claim& claim) {
  const MutexLock lock(mutex_);
  if (right_of_way_ != &claim) return;
  right_of_way_ = nullptr;
  changed_.NotifyAll();
}

uint64_t BudgetGroup::AwaitDeviceRoom(const Holding& holding) {
  const MutexLock lock(mutex_);
  while (true) {
    uint64_t going = 0;
    for (const Holding* each : holdings_) {
      going += each->leaving + (each == &holding ? 0 : Excess(each->idle, each->allowance));
    }
    const uint64_t over = Excess(kept_ + held_ + holding.idle + going, budget_ + allowances_);
    if (over == 0 || holding.idle > 0 || going == 0) return std::min(over, holding.idle);
    changed_.Wait(mutex_);
  }
}

void BudgetGroup::StartLeaving(Holding& holding, uint64_t bytes) {
  const MutexLock lock(mutex_);
  holding.idle -= bytes;
  holding.leaving += bytes;
}

void BudgetGroup::EndLeaving(Holding& holding, uint64_t bytes) {
  const MutexLock lock(mutex_);
  holding.leaving -= bytes;
  changed_.NotifyAll();
}

uint64_t BudgetGroup::Room(const Claim& claim) const {
  const bool may_draw = right_of_way_ == nullptr || right_of_way_ == &claim;
  const uint64_t room =
      Excess(kWorkingAllowance, claim.held) + (may_draw ? Excess(budget_, kept_ + drawn_) : 0);
  // A block that came out of an allowance can become a buffer while others use the whole budget.
  return std::min(room, Excess(budget_ + allowances_, kept_ + held_));
}

void BudgetGroup::SetHeld(Claim& claim, uint64_t bytes) {
  held_ = held_ - claim.held + bytes;
  drawn_ = drawn_ - Excess(claim.held, kWorkingAllowance) + Excess(bytes, kWorkingAllowance);
  claim.held = bytes;
}

}  // namespace devbroker::host
