#include "server/mps/keeper.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/leases/lessor.h"
#include "server/mps/files.h"
#include "server/mps/vacancy.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

using Ids = std::set<std::string>;

// How often the keeper looks at the control daemon's socket, and at devices that wait.
constexpr absl::Duration kTurn = absl::Milliseconds(250);
constexpr absl::Duration kTimeToTerminate = absl::Seconds(2);
constexpr uint32_t kMaxDoublings = 5;

Instant Now() { return std::chrono::steady_clock::now(); }

Ids Without(const Ids& ids, const Ids& others) {
  Ids rest;
  std::ranges::set_difference(ids, others, std::inserter(rest, rest.end()));
  return rest;
}

Ids With(Ids ids, const Ids& others) {
  ids.insert(others.begin(), others.end());
  return ids;
}

Ids Vacate(const Ids& ids, Vacancy& vacancy) {
  Ids vacant;
  for (const std::string& id : ids) {
    if (vacancy.Take(id)) vacant.insert(id);
  }
  return vacant;
}

// Has the device's driver be a client of MPS, so that jobs run beside programs and not in turn.
void Join(const Device& device, const std::filesystem::path& pipe_dir) {
  Environment environment = MpsEnvironment(pipe_dir);
  // MPS renumbers the devices, and all its clients draw on one stock of connections.
  environment["CUDA_VISIBLE_DEVICES"] = device.info.visibility.name;
  environment["CUDA_DEVICE_MAX_CONNECTIONS"] = "8";
  device.driver->Relaunch(std::move(environment), [pipe_dir](pid_t pid) {
    const absl::Status status = ControlProgram(pipe_dir, kTimeToTerminate).TerminateClients({pid});
    if (!status.ok()) spdlog::warn("before a driver is killed: {}", std::string(status.message()));
  });
}

}  // namespace

MpsByDevice RecallMps(const MpsPlaces& places) {
  MpsByDevice states;
  for (const std::string& id : ReadWords(places.record).value_or(Ids())) {
    states[id] = {.state = MpsState::kOn, .pipe_dir = ControlDaemon::PipeDirIn(places.folder)};
  }
  return states;
}

MpsKeeper::MpsKeeper(MpsPlaces places, Lessor& lessor, Announce announce)
    : places_(std::move(places)),
      pipe_dir_(ControlDaemon::PipeDirIn(places_.folder)),
      lessor_(lessor),
      announce_(std::move(announce)),
      simulated_(lessor.inventory().simulated()),
      daemon_(places_.folder, places_.log_dir, places_.external, stop_.get_token()),
      served_(ReadWords(places_.record).value_or(Ids())),
      announced_(RecallMps(places_)),
      thread_([this] {
        while (AwaitTurn()) TakeTurn();
      }) {}

void MpsKeeper::Order(MpsChoice choice, HealthPolicy policy) {
  const MutexLock lock(mutex_);
  ordered_choice_ = std::move(choice);
  ordered_policy_ = policy;
  ++given_;
  changed_.NotifyAll();
}

void MpsKeeper::AwaitOrders(absl::Duration patience) {
  const Instant due = After(Now(), patience);
  const MutexLock lock(mutex_);
  while (done_ < given_ && changed_.WaitUntil(mutex_, due)) continue;
}

void MpsKeeper::Stop() {
  {
    const MutexLock lock(mutex_);
    if (!stop_.request_stop()) return;
    changed_.NotifyAll();
  }
  thread_.join();
}

bool MpsKeeper::AwaitTurn() {
  const MutexLock lock(mutex_);
  done_ = read_;
  changed_.NotifyAll();
  const bool busy = read_ > 0 && (may_be_running_ || !wanted_.empty() || !served_.empty());
  const Instant due = After(Now(), kTurn);
  while (read_ == given_ && !stop_.stop_requested()) {
    if (!busy) {
      changed_.Wait(mutex_);
    } else if (!changed_.WaitUntil(mutex_, due)) {
      break;
    }
  }
  if (std::exchange(read_, given_) != given_) {
    wanted_ = ordered_choice_.RootsIn(lessor_.inventory());
    policy_ = ordered_policy_;
    retry_at_ = ask_at_ = Instant();  // Whoever gives an order may have mended something.
    setbacks_ = 0;
  }
  return !stop_.stop_requested();
}

void MpsKeeper::TakeTurn() {
  daemon_.set_deadline(policy_.call_deadline);
  if (wanted_.empty()) failure_ = absl::OkStatus();
  if (!served_.empty()) {
    if (joined_.empty()) Publish();  // No job waits for the control daemon's first answer.
    Watch();
  }
  SwitchOff();
  SwitchOn();
  Publish();
  QuitIfUnused();
  if (!wanted_.empty() && served_ == wanted_) setbacks_ = 0;
}

void MpsKeeper::Watch() {
  if (simulated_) return;
  const bool died = !daemon_.IsRunning();
  if (!died && Now() < ask_at_) return;
  if (died) spdlog::error("the MPS control daemon has gone, and any client's GPU work with it");
  // A new one has the same folder, so the leases' settings hold.
  if (!Provide() || !died) return;
  joined_.clear();
  Publish();
}

void MpsKeeper::SwitchOff() {
  Ids unwanted = Without(served_, wanted_);
  // A listing that failed says nothing of what is wanted.
  std::erase_if(unwanted, [&inventory = lessor_.inventory()](const std::string& id) {
    return inventory.Find(id) == nullptr && inventory.MayBeHidden(id);
  });
  Vacancy vacancy(lessor_);
  Serve(Without(served_, Vacate(unwanted, vacancy)));
}

void MpsKeeper::SwitchOn() {
  const Ids missing = Without(wanted_, served_);
  if (missing.empty()) return;
  // A try that is likely to fail again keeps no request waiting.
  if (!failure_.ok() && (Now() < retry_at_ || !Provide())) return;
  Vacancy vacancy(lessor_);
  Ids vacant = Vacate(missing, vacancy);
  if (vacant.empty()) return;
  if (served_.empty() && !simulated_ && (!daemon_.IsRunning() || Now() >= ask_at_)) {
    starting_ = true;
    Publish();
    starting_ = false;
    if (!Provide()) return;
  }
  const auto lacking = [this](const std::string& id) { return !Covers(id); };
  if (std::ranges::any_of(vacant, lacking) && Now() >= retry_at_) Widen(vacancy, vacant);
  std::erase_if(vacant, lacking);
  if (failure_.ok()) Serve(With(served_, vacant));
}

void MpsKeeper::Widen(Vacancy& vacancy, Ids& vacant) {
  if (!std::ranges::all_of(served_, std::bind_front(&Vacancy::Take, &vacancy))) return;
  vacant = With(vacant, served_);
  Serve({});  // The drivers leave.
  if (const absl::Status status = daemon_.Quit(); status.ok()) {
    Provide();
  } else {
    spdlog::warn("MPS can't restart with more devices yet: {}", std::string(status.message()));
    BackOff();
  }
}

void MpsKeeper::QuitIfUnused() {
  if (!wanted_.empty() || !served_.empty() || Now() < retry_at_) return;
  may_be_running_ = !simulated_ && daemon_.IsOurs() && daemon_.IsRunning();
  if (!may_be_running_) return;
  if (const absl::Status status = daemon_.Quit(); !status.ok()) {
    spdlog::warn("MPS serves no device, but can't stop yet: {}", std::string(status.message()));
    BackOff();
  }
}

bool MpsKeeper::Provide() {
  Ids names;
  for (const std::string& id : With(wanted_, served_)) {
    if (const Device* device = lessor_.inventory().Find(id))
      names.insert(device->info.visibility.name);
  }
  may_be_running_ = true;
  absl::Status status;
  if (names.empty() && !daemon_.IsRunning()) {
    status = absl::NotFoundError("its devices are no longer listed");
  } else if (!simulated_) {
    status = daemon_.Provide(names);
  }
  if (stop_.stop_requested()) return false;  // The call was cut short, which proves nothing.
  if (!status.ok()) {
    Fail(status);
    return false;
  }
  failure_ = absl::OkStatus();
  ask_at_ = After(Now(), policy_.probe_interval);
  return true;
}

void MpsKeeper::Fail(const absl::Status& failure) {
  if (failure != failure_) spdlog::error("MPS has failed: {}", std::string(failure.message()));
  failure_ = failure;
  BackOff();
  Serve({});
}

void MpsKeeper::BackOff() {
  retry_at_ = After(Now(), policy_.probe_interval * (1 << std::min(setbacks_++, kMaxDoublings)));
}

void MpsKeeper::Serve(Ids ids) {
  if (ids == served_) return;
  if (const absl::Status status = WriteWords(places_.record, ids); !status.ok()) {
    // After a restart, a lease would lose the limits that it was granted.
    if (!Without(ids, served_).empty()) return Fail(status);
    spdlog::error("{}", std::string(status.message()));
  }
  for (const std::string& id : Without(ids, served_)) spdlog::info("MPS is on for {}", id);
  for (const std::string& id : Without(served_, ids)) spdlog::info("MPS is off for {}", id);
  served_ = std::move(ids);
  Publish();
}

void MpsKeeper::Publish() {
  MpsByDevice states;
  for (const std::string& id : With(With(wanted_, served_), joined_)) {
    if (wanted_.contains(id) || served_.contains(id)) states[id] = StateOf(id);
    const Device* device = lessor_.inventory().Find(id);
    if (device == nullptr || simulated_) continue;
    if (served_.contains(id)) {
      if (joined_.insert(id).second) Join(*device, pipe_dir_);
    } else if (joined_.erase(id) > 0) {
      device->driver->Relaunch({}, nullptr);
    }
  }
  if (std::exchange(announced_, states) != states) announce_(states);
}

Mps MpsKeeper::StateOf(const std::string& id) const {
  const std::string waits = absl::StrCat(
      "it waits until the device has no lease; `devbroker device drain ", id, "` empties it");
  if (served_.contains(id)) {
    if (wanted_.contains(id)) return {MpsState::kOn, "", pipe_dir_};
    return {MpsState::kTurningOff, waits, pipe_dir_};
  }
  if (!failure_.ok()) return {MpsState::kFailed, std::string(failure_.message())};
  if (starting_) return {MpsState::kTurningOn, "MPS is starting"};
  if (Covers(id) || !daemon_.IsRunning()) return {MpsState::kTurningOn, waits};
  return {MpsState::kTurningOn,
          absl::StrCat("MPS must restart to take on this device, which waits until it has no "
                       "client, and there is no lease on ",
                       absl::StrJoin(With(served_, {id}), " or "))};
}

bool MpsKeeper::Covers(const std::string& id) const {
  const Device* device = lessor_.inventory().Find(id);
  return simulated_ || device == nullptr || daemon_.Covers(device->info.visibility.name);
}

}  // namespace devbroker::server
