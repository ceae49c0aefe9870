#ifndef DEVBROKER_BACKENDS_HOST_BUDGET_GROUP_H_
#define DEVBROKER_BACKENDS_HOST_BUDGET_GROUP_H_

#include <atomic>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"

namespace devbroker::host {

// What each member of a context may hold beyond the budget, so that a small job runs whatever the
// budget and whatever the other members do. It comes out of the device's reserve.
inline constexpr uint64_t kWorkingAllowance = uint64_t{1} << 20;

// The arithmetic of one memory budget that the pools of several contexts share. Thread-safe.
//
// Buffers draw on the budget. A running request draws on its member's allowance first, and then on
// the budget. A request that would fit but for the others that are running waits for them. The
// first to wait has the right of way until it ends: no other draws more from the budget meanwhile,
// and one that has drawn some and needs more gives way, so that no two wait for each other.
class BudgetGroup {
 public:
  // One pool's memory that is not in use. Only the group touches `idle` and `leaving`.
  struct Holding {
    uint64_t allowance = 0;
    uint64_t idle = 0;
    uint64_t leaving = 0;  // Being cleared, on its way back to the device.
  };

  // One running request's memory. A member has one at a time. Only the group changes it.
  struct Claim {
    uint64_t held = 0;
    bool gave_way = false;  // The request must release everything, and start again.
  };

  void Join(const Holding& holding);
  void Leave(const Holding& holding);
  // Whether several pools have joined. Each must then keep its idle memory within its allowance.
  bool shared() const { return shared_; }

  void SetBudget(uint64_t bytes);

  // The most that Reserve() would give without waiting.
  uint64_t RoomFor(const Claim& claim) const;
  // Adds `least` to `most` bytes to a claim, as many as there is room for. May wait. OVER_BUDGET if
  // the group's buffers leave no room, or if the claim gives way.
  absl::StatusOr<uint64_t> Reserve(Claim& claim, uint64_t least, uint64_t most);
  // Moves idle bytes to a claim, if there is room now.
  bool Reuse(Claim& claim, Holding& from, uint64_t bytes);
  // Moves bytes from a claim to the group's buffers.
  void Keep(Claim& claim, uint64_t bytes);
  // Takes bytes from a claim (if null, from the buffers), and makes them idle in `to`, if any.
  void Release(Claim* claim, Holding* to, uint64_t bytes);
  // For a claim that holds nothing.
  void End(const Claim& claim);

  // How many of a pool's idle bytes must go before reserved ones are allocated. If it has none,
  // this waits until enough of the memory that others are giving up has reached the device.
  uint64_t AwaitDeviceRoom(const Holding& holding);
  void StartLeaving(Holding& holding, uint64_t bytes);
  void EndLeaving(Holding& holding, uint64_t bytes);

 private:
  uint64_t Room(const Claim& claim) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetHeld(Claim& claim, uint64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::atomic<bool> shared_ = false;
  mutable Mutex mutex_;
  Condition changed_;
  std::vector<const Holding*> holdings_ ABSL_GUARDED_BY(mutex_);
  uint64_t budget_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t allowances_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t kept_ ABSL_GUARDED_BY(mutex_) = 0;   // In buffers.
  uint64_t held_ ABSL_GUARDED_BY(mutex_) = 0;   // By all claims.
  uint64_t drawn_ ABSL_GUARDED_BY(mutex_) = 0;  // The part of `held_` beyond their allowances.
  const Claim* right_of_way_ ABSL_GUARDED_BY(mutex_) = nullptr;
};

}  // namespace devbroker::host

#endif  // DEVBROKER_BACKENDS_HOST_BUDGET_GROUP_H_
