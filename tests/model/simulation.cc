// Simulation: the daemon's life, the clock and the operator.

#include "tests/model/simulation.h"

#include <array>

#include "tests/model/translation.h"

namespace devbroker::model {

Simulation::Simulation(std::filesystem::path folder, uint64_t seed)
    : folder_(std::move(folder)), random_(seed) {
  Start();
}

void Simulation::Step() {
  struct Operation {
    int weight;
    void (Simulation::*run)();
  };
  static constexpr std::array<Operation, 19> kOperations = {{
      {180, &Simulation::Acquire},     {15, &Simulation::Cancel},
      {250, &Simulation::Renew},       {80, &Simulation::Release},
      {15, &Simulation::Relabel},      {50, &Simulation::ToggleUse},
      {25, &Simulation::ToggleTie},    {30, &Simulation::Borrow},
      {100, &Simulation::Return},      {50, &Simulation::StopSlowWork},
      {140, &Simulation::PassTime},    {25, &Simulation::Pause},
      {5, &Simulation::JumpWallClock}, {6, &Simulation::CloseDevice},
      {16, &Simulation::OpenDevice},   {5, &Simulation::Rescan},
      {4, &Simulation::ChangePolicy},  {2, &Simulation::FailDisk},
      {2, &Simulation::Restart},
  }};
  int64_t lot = Below(1000);
  for (const auto& [weight, run] : kOperations) {
    lot -= weight;
    if (lot >= 0) continue;
    (this->*run)();
    break;
  }
  settled_ = false;
  if (disk_->failing() && Chance(5)) {
    Note("the disk recovers");
    disk_->set_failing(false);
  }
  if (Chance(20)) {
    Settle();
  } else if (Chance(8)) {
    Commit();
  }
}

void Simulation::Finish() {
  Quiesce();
  while (!holders_.empty() && model_.violation().empty()) {
    EndLease(holders_.begin()->second, /*by_admin=*/true);
    Quiesce();
  }
  model_.Require(model_.empty(), "something is left at the end");
}

void Simulation::Start() {
  const Conditions& conditions = model_.conditions();
  server::Recovered recovered;
  disk_ = std::make_unique<server::SteppedStore>(folder_, server::Retention{.decisions = 20},
                                                 recovered);
  lessor_ = std::make_unique<server::Lessor>(
      Scan(conditions.machine), disk_->store(), *clock_,
      server::Lessor::Options{absl::StrCat("boot", boots_), recovered.last_decision_id,
                              kEndedToKeep, PolicyOf(conditions)},
      [this](const std::string& id, const absl::Status& /*cause*/, std::function<void()> stopped) {
        if (!crashed_)
          (Chance(15) ? slow_stops_ : quick_stops_).push_back({id, std::move(stopped)});
      });
  crashed_ = false;
  lessor_->SetClosures(ClosuresOf(conditions));
  lessor_->Restore(std::move(recovered));

  std::vector<server::Lease> leases = lessor_->List(0, SIZE_MAX);
  for (server::Lease& lease : leases) {
    model_.Restored(lease.record.id, HoldingsOf(lease), TimeOf(lease.expire_time),
                    lease.record.labels["label"]);
  }
  model_.Resumed();
  std::map<uint64_t, Holder> earlier = std::exchange(holders_, {});
  for (const server::Lease& lease : leases) Hold(lease, earlier[lease.record.fencing_token].owner);
}

void Simulation::Crash() {
  crashed_ = true;
  disk_.reset();
  clock_->ForgetTimers();
  lessor_.reset();
  for (auto& [token, holder] : holders_) holder = {holder.id, holder.owner};
  unanswered_ = 0;
  requests_.clear();
  jobs_.clear();
  loans_.clear();
  quick_stops_.clear();
  slow_stops_.clear();
}

// Finishes all that is under way, after which every call must have been answered.
void Simulation::Quiesce() {
  Note("all that is under way is finished");
  disk_->set_failing(false);
  Skip(1000);  // For the writes that failed to be tried again.
  do {
    Settle();
    while (!slow_stops_.empty()) StopSlowWork();
    while (!loans_.empty()) Return();
    if (!requests_.empty()) Cancel();
    Settle();
  } while ((!slow_stops_.empty() || !loans_.empty() || !requests_.empty()) &&
           model_.violation().empty());
  model_.Require(unanswered_ == 0, "a call is never answered");
}

void Simulation::Restart() {
  if (Chance(30)) {
    lessor_->Dismiss();
    // Watchers are gone, and with them the model's news of ends; so nothing more is committed.
    Note("stop");
    model_.Count("stop");
  } else if (Chance(20)) {
    Quiesce();
  }
  do {
    Crash();
    const bool reboots = Chance(10);
    Note(reboots ? "reboot" : "crash");
    model_.Count(reboots ? "reboot" : "crash");
    if (reboots) {
      ++boots_;
      const absl::Time wall_time = clock_->WallNow();
      clock_ = std::make_unique<server::ManualClock>();
      clock_->JumpWall(wall_time - clock_->WallNow());
    }
    Skip(Below(3000));
    Conditions conditions = model_.conditions();
    for (auto& [device, cordon] : conditions.cordons) cordon.drain_deadline.reset();
    if (Chance(25)) conditions.machine = RandomMachine();
    model_.Restarted(reboots, conditions);
    Start();
    if (Chance(10)) FailDisk();
    if (Chance(80)) Commit();
  } while (Chance(40));
}

bool Simulation::Commit() {
  const bool wrote = disk_->Step();
  if (wrote) Note(disk_->failing() ? "(that commit failed)" : "(that was a commit)");
  model_.Committed(/*failed=*/wrote && disk_->failing());
  const std::vector<Stop> stops = std::exchange(quick_stops_, {});
  for (const Stop& stop : stops) CallStopped(stop);
  return wrote;
}

void Simulation::Settle() {
  do {
    clock_->Advance(absl::ZeroDuration());
  } while (Commit());
  std::vector<Holding> not_leased;
  for (const auto& [device, free] : lessor_->NotLeased()) {
    not_leased.push_back(HoldingOf(device->id, free));
  }
  model_.Settled(not_leased, jobs_.size());
  settled_ = true;
}

void Simulation::PassTime() {
  Skip(Below(800));
  Note("timers run");
  clock_->Advance(absl::ZeroDuration());
}

void Simulation::Pause() {
  Skip(Chance(1) ? Below(400'000) : Below(4000));
  Note("a pause, after which timers are late");
  model_.Count("pause");
}

void Simulation::JumpWallClock() {
  const absl::Duration jump = absl::Hours(Below(2001) - 1000);
  Note("the wall clock jumps by ", absl::FormatDuration(jump));
  clock_->JumpWall(jump);
  model_.Count("jump of the wall clock");
}

// In tenths of a second, so that deadlines are often met exactly.
void Simulation::Skip(Millis time) {
  time -= time % 100;
  model_.Pass(time);
  clock_->Skip(absl::Milliseconds(time));
}

void Simulation::FailDisk() {
  Note("the disk fails");
  disk_->set_failing(true);
}

void Simulation::StopSlowWork() {
  if (slow_stops_.empty()) return Renew();
  const auto chosen = AnyOf(slow_stops_);
  const Stop stop = *chosen;  // NOLINT(performance-unnecessary-copy-initialization): it is erased.
  slow_stops_.erase(chosen);
  model_.Count("slow stop");
  CallStopped(stop);
}

void Simulation::CallStopped(const Stop& stop) {
  Note("the work of ", stop.id, " stops");
  model_.Stopped(stop.id);
  stop.stopped();
}

void Simulation::CloseDevice() {
  Conditions conditions = model_.conditions();
  const int device = Below(kDeviceCount);
  if (conditions.cordons.contains(device)) return OpenDevice();
  Cordon& cordon = conditions.cordons[device];
  cordon.whole_hardware = Chance(60);
  // A device that is not listed can't be closed, so there is nothing to drain.
  if (cordon.whole_hardware && conditions.machine.UnitsOf(device) != 0 && Chance(70)) {
    cordon.drain_deadline = Chance(20) ? kNever : model_.now() + 1000 * Below(4);
  }
  Note(cordon.drain_deadline ? "drain " : "cordon ", IdOf(device));
  model_.Count(cordon.drain_deadline ? "drain" : "cordon");
  model_.Change(conditions);
  lessor_->SetClosures(ClosuresOf(conditions));
  if (!cordon.drain_deadline) return;
  std::optional<server::Instant> deadline;
  if (cordon.drain_deadline != kNever) {
    deadline =
        server::After(clock_->Now(), absl::Milliseconds(*cordon.drain_deadline - model_.now()));
  }
  lessor_->Drain(IdOf(device), "a drain", deadline);
}

void Simulation::OpenDevice() {
  Conditions conditions = model_.conditions();
  if (conditions.cordons.empty()) return Renew();
  const int device = AnyOf(conditions.cordons)->first;
  conditions.cordons.erase(device);
  Note("uncordon ", IdOf(device));
  lessor_->CallOffDrain(IdOf(device));
  model_.Change(conditions);
  lessor_->SetClosures(ClosuresOf(conditions));
}

void Simulation::Rescan() {
  Conditions conditions = model_.conditions();
  conditions.machine = RandomMachine();
  model_.Count("rescan");
  model_.Change(conditions);
  lessor_->Adopt(Scan(conditions.machine));
}

void Simulation::ChangePolicy() {
  Conditions conditions = model_.conditions();
  for (Quota& quota : conditions.quotas) {
    quota = {};
    if (Chance(15)) quota.leases = 1 + Below(3);
    if (Chance(15)) quota.units = 2 + Below(8);
    if (Chance(15)) quota.memory = (2 + Below(8)) * kGiB;
  }
  conditions.lifetime = Chance(50) ? kNever : 1000 * (2 + Below(20));
  conditions.idle_timeout = Chance(50) ? kNever : 1000 * (1 + Below(10));
  conditions.grace = 500 * Below(5);
  Note("a new policy");
  model_.Count("change of policy");
  model_.Change(conditions);
  lessor_->SetPolicy(PolicyOf(conditions));
}

Machine Simulation::RandomMachine() {
  Machine machine{.cuda_failed = Chance(12), .reversed = Chance(50)};
  if (Chance(25)) machine.units_of_b = Chance(50) ? 0 : 0x7;
  Note("a scan: cuda ", machine.cuda_failed ? "fails" : "works", ", b has units 0x",
       absl::Hex(machine.units_of_b), machine.reversed ? ", and comes first" : "");
  return machine;
}

const server::Inventory& Simulation::Scan(const Machine& machine) {
  std::unique_ptr<server::Inventory>& inventory = inventories_[machine];
  if (inventory == nullptr) inventory = InventoryOf(machine);
  return *inventory;
}

Millis Simulation::TimeOf(std::optional<absl::Time> wall_time) const {
  if (!wall_time) return kNever;
  return model_.now() + absl::ToInt64Milliseconds(*wall_time - clock_->WallNow());
}

}  // namespace devbroker::model
