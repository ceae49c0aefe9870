#include "server/daemon/daemon.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <future>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "server/daemon/termination_desk.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

constexpr std::chrono::seconds kRestorePatience(3);
constexpr absl::Duration kFirstListingRetry = absl::Seconds(2);
constexpr absl::Duration kLongestListingRetry = absl::Minutes(5);
constexpr absl::Duration kStopGrace = absl::Seconds(2);
// How long the start or a reload waits for MPS, so that as a rule both report a finished change.
constexpr absl::Duration kMpsPatience = absl::Seconds(2);

Policy PolicyOf(const Settings& settings) {
  Policy policy = settings.leases;
  policy.trace = settings.trace.selection;
  return policy;
}

std::optional<std::string> TextOf(const std::optional<AllowSetting>& allow) {
  return allow ? std::optional(allow->text) : std::nullopt;
}

std::deque<Inventory> StartingWith(Inventory first) {
  std::deque<Inventory> inventories;
  inventories.push_back(std::move(first));
  return inventories;
}

// A crash before the disk has each lease's TTL would give it a second one. A stalled disk must
// still not keep holders from renewing.
void RestoreLeases(Lessor& lessor, Recovered recovered) {
  const auto stored = std::make_shared<std::promise<void>>();
  const std::future<void> done = stored->get_future();
  lessor.Restore(std::move(recovered), [stored] { stored->set_value(); });
  if (done.wait_for(kRestorePatience) == std::future_status::timeout) {
    spdlog::warn("the disk is slow to record the restored leases; serving them meanwhile");
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const Settings& settings) {
  // A simulation lacks the real devices, and would end their leases if it saw them.
  const char* const state_file = settings.simulate ? "simulated.db" : "state.db";
  Findings found;
  ASSIGN_OR_RETURN(found.boot_id, ReadBootId(settings.boot_id_file));
  ASSIGN_OR_RETURN(found.store, Store::Open(settings.state_dir, state_file, settings.retention,
                                            found.recovered));
  ASSIGN_OR_RETURN(found.machine, ListMachine(settings));
  ASSIGN_OR_RETURN(found.allow_list, AllowListOf(settings, found.machine));
  auto daemon = std::make_unique<Daemon>(settings, std::move(found));
  RETURN_IF_ERROR(daemon->Serve());
  daemon->RetryFailedDrivers(kFirstListingRetry);
  return daemon;
}

Daemon::Daemon(const Settings& settings, Findings found)
    : at_start_(settings),
      latest_(settings),
      machine_(std::move(found.machine)),
      allow_list_(std::move(found.allow_list)),
      mps_(RecallMps(MpsPlacesOf(settings))),
      inventories_(StartingWith(InventoryOf(machine_, settings, allow_list_, nullptr, mps_))),
      host_memory_(clock_, settings.host_quota.value_or(DefaultHostQuota(inventories_.back()))),
      store_(std::move(found.store)),
      lessor_(inventories_.back(), *store_, clock_,
              {.boot_id = std::move(found.boot_id),
               .last_decision_id = found.recovered.last_decision_id,
               .ended_to_keep = settings.ended_leases_to_keep,
               .policy = PolicyOf(settings)},
              std::bind_front(&Dispatcher::StopWork, &dispatcher_)),
      tokens_(*store_, lessor_, clock_, std::move(found.recovered.tokens)),
      dispatcher_(lessor_, clock_, host_memory_, settings.trace.calls),
      warden_(inventories_.back(), lessor_, *store_, clock_, settings.health,
              std::move(found.recovered.devices)),
      surveyor_([this]() -> auto& { return lessor_.inventory().drivers(); }, clock_, {}),
      mps_keeper_(MpsPlacesOf(settings), lessor_, std::bind_front(&Daemon::OnMpsChange, this)),
      rescanner_(std::bind_front(&Daemon::Rescan, this)) {
  LogInventory(settings, inventories_.back());
  RestoreLeases(lessor_, std::move(found.recovered));
  warden_.Start();
  {
    const MutexLock lock(mutex_);
    OrderMps();
  }
  mps_keeper_.AwaitOrders(kMpsPatience);
}

absl::Status Daemon::Serve() {
  const MutexLock lock(mutex_);  // A rescan can be asked for at once, and needs `health_`.
  const Broker broker{*store_,   lessor_, dispatcher_,
                      warden_,   clock_,  std::bind_front(&Rescanner::Request, &rescanner_),
                      surveyor_, tokens_, audit_};
  absl::StatusOr<std::unique_ptr<RpcServer>> rpc =
      RpcServer::Start(broker, at_start_.doors, {at_start_.access, at_start_.calls});
  RETURN_IF_ERROR(rpc.status());
  rpc_ = *std::move(rpc);
  HealthReport* const health = &health_.emplace(*rpc_, lessor_, warden_);
  store_->OnHealthChange(std::bind_front(&HealthReport::OnStoreChange, health));
  warden_.OnChange(std::bind_front(&HealthReport::OnDeviceChange, health));
  if (const std::optional<TcpAddress>& address = at_start_.metrics) {
    ASSIGN_OR_RETURN(metrics_, MetricsServer::Start(absl::StrCat(address->host, ":", address->port),
                                                    lessor_, warden_, *store_));
  }
  return absl::OkStatus();
}

absl::Status Daemon::Reload(const Settings& settings) {
  RETURN_IF_ERROR(Apply(settings));
  mps_keeper_.AwaitOrders(kMpsPatience);
  return absl::OkStatus();
}

absl::Status Daemon::Apply(const Settings& settings) {
  const MutexLock lock(mutex_);
  if (TextOf(settings.allow) != TextOf(latest_.allow)) {
    ASSIGN_OR_RETURN(allow_list_, AllowListOf(settings, machine_));
    latest_.allow = settings.allow;
  }
  latest_.mps = settings.mps;
  latest_.kubernetes = settings.kubernetes;
  latest_.health = settings.health;
  // First, so that a looser quota grants no device that the new list hides.
  Reconsider();
  lessor_.SetPolicy(PolicyOf(settings));
  warden_.SetPolicy(settings.health);
  rpc_->SetRules({settings.access, settings.calls});
  spdlog::set_level(settings.log_level);
  for (const std::string& change : ChangesThatNeedRestart(at_start_, settings)) {
    spdlog::warn("{} has changed, which takes effect only at a restart", change);
  }
  return absl::OkStatus();
}

absl::Status Daemon::Rescan() {
  absl::StatusOr<Machine> machine = ListMachine(at_start_);
  const MutexLock lock(mutex_);
  if (stopped_) return Error(reason::kShuttingDown, "the daemon is stopping");
  if (!machine.ok()) {
    spdlog::error("a rescan has changed nothing: {}", std::string(machine.status().message()));
    return machine.status();
  }
  KeepListingsOfFailedDrivers(machine_, *machine);
  machine_ = *std::move(machine);
  Reconsider();
  return absl::OkStatus();
}

void Daemon::RetryFailedDrivers(absl::Duration pause) {
  const auto failed = [](const DriverListing& driver) {
    return driver.state == DriverState::kFailed || !driver.unreadable.empty();
  };
  if (std::ranges::none_of(lessor_.inventory().drivers(), failed)) return;
  clock_.RunAt(After(clock_.Now(), pause), [this, pause] {
    rescanner_.Request([this, pause](const absl::Status& status) {
      if (HasReason(status, reason::kShuttingDown)) return;
      RetryFailedDrivers(std::min(2 * pause, kLongestListingRetry));
    });
  });
}

void Daemon::OnMpsChange(const MpsByDevice& mps) {
  const auto serving =
      std::ranges::find_if(mps, [](const auto& its) { return its.second.serving(); });
  if (serving != mps.end() && termination_desk_ == nullptr && !at_start_.simulate) {
    absl::StatusOr<std::unique_ptr<SocketListener>> desk =
        OpenTerminationDesk(serving->second.pipe_dir);
    if (desk.ok()) {
      termination_desk_ = *std::move(desk);
    } else {
      spdlog::warn("{}", std::string(desk.status().message()));
    }
  }
  const MutexLock lock(mutex_);
  mps_ = mps;
  if (!stopped_) Adopt();
}

void Daemon::Reconsider() {
  if (Adopt()) {
    spdlog::info("the devices have changed");
    LogInventory(latest_, inventories_.back());
  }
  OrderMps();
}

void Daemon::OrderMps() {
  for (const std::string& warning : latest_.mps.Warnings(inventories_.back())) {
    spdlog::warn("{}", warning);
  }
  mps_keeper_.Order(latest_.mps, latest_.health);
}

bool Daemon::Adopt() {
  Inventory made = InventoryOf(machine_, latest_, allow_list_, &inventories_.back(), mps_);
  if (made.SameAs(inventories_.back())) return false;
  const Inventory& inventory = inventories_.emplace_back(std::move(made));
  warden_.Adopt(inventory);
  lessor_.Adopt(inventory);
  if (health_) health_->OnDeviceChange();
  return true;
}

std::optional<std::string> Daemon::Stop() {
  {
    const MutexLock lock(mutex_);
    if (std::exchange(stopped_, true)) return std::nullopt;
  }
  // Each of these ends threads that call into the other parts, so all come before any is destroyed.
  metrics_.reset();
  rescanner_.Dismiss();
  surveyor_.Dismiss();
  mps_keeper_.Stop();
  termination_desk_.reset();
  const bool calls_ended = rpc_ == nullptr || rpc_->Stop(kStopGrace);
  warden_.Stop();
  clock_.Stop();
  store_->Close();
  if (!calls_ended) return "a client that is not reading";
  if (rescanner_.scanning()) return "a rescan";
  return std::nullopt;
}

}  // namespace devbroker::server
