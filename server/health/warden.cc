#include "server/health/warden.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <future>
#include <utility>

#include "absl/strings/match.h"
#include "base/error.h"
#include "base/misspelling.h"
#include "base/text.h"
#include "server/health/device_book.h"
#include "server/health/ward.h"
#include "server/leases/lessor.h"

namespace devbroker::server {
namespace {

using State = DeviceHealth::State;

std::string Since(absl::Time time) {
  return absl::FormatTime(" since %Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

// ": bad fan", or nothing.
std::string WordsOf(const Cordon& cordon) {
  return cordon.reason.empty() ? "" : absl::StrCat(": ", Printable(cordon.reason));
}

// Such as "cordoned by 'root' since 2030-01-01T09:00:00Z: bad fan".
std::string Describe(const Cordon& cordon) {
  return absl::StrCat(cordon.draining ? "cordoned and drained by " : "cordoned by ",
                      Quote(cordon.admin), Since(cordon.time), WordsOf(cordon));
}

std::string Describe(const Quarantine& quarantine) {
  return absl::StrCat("quarantined", Since(quarantine.time), ", after ", quarantine.reason);
}

absl::Status NotFound(const std::string& id, const Inventory& inventory) {
  std::vector<std::string> ids;
  for (const Device& device : inventory.devices()) ids.push_back(device.id);
  const std::string suggestion = Suggestion(id, ids);
  return Error(reason::kDeviceNotFound, "no device has the id ", Quote(id),
               suggestion.empty() ? "; `devbroker devices` lists them" : suggestion);
}

absl::Status Stopping() {
  return Error(reason::kShuttingDown, "the daemon is stopping; try again when it is back");
}

// Whether the cordon of `id` closes `device`, which is in `inventory`.
bool Closes(const std::string& id, const Device& device, const Inventory& inventory) {
  const Device* cordoned = inventory.Find(id);
  return cordoned != nullptr && Contend(*cordoned, device);
}

}  // namespace

struct Warden::Bulletin {
  const Inventory* inventory = nullptr;
  // By device id.
  std::map<std::string, server::Cordon> cordons;
  std::map<std::string, Quarantine> quarantines;
  std::map<std::string, std::string> recovering;
};

Warden::Warden(const Inventory& inventory, Lessor& lessor, Store& store, Clock& clock,
               HealthPolicy policy, std::vector<DeviceRecord> stored)
    : lessor_(lessor),
      clock_(clock),
      inventory_(&inventory),
      policy_(policy),
      book_(std::make_unique<DeviceBook>(store, clock, strand_, std::move(stored))) {
  for (const auto& [id, cordon] : book_->cordons()) spdlog::warn("{} is {}", id, Describe(cordon));
  for (const auto& [id, quarantine] : book_->quarantines()) {
    spdlog::warn("{} is {}", id, Describe(quarantine));
  }
  RunAndWait([&] { Watch(inventory); });
}

Warden::~Warden() = default;

void Warden::Start() {
  RunAndWait([this] {
    for (const auto& [id, cordon] : book_->cordons()) {
      if (cordon.draining) GiveNotice(id);
    }
  });
}

void Warden::Adopt(const Inventory& inventory) {
  RunAndWait([&] {
    if (!stopped_) Watch(inventory);
  });
}

void Warden::SetPolicy(HealthPolicy policy) {
  RunAndWait([&] {
    policy_ = policy;
    for (const auto& [id, ward] : wards_) ward->ApplyPolicy();
  });
}

void Warden::Stop() {
  const Inventory* inventory = nullptr;
  RunAndWait([&] {
    stopped_ = true;
    changed_ = nullptr;
    for (const auto& [id, ward] : wards_) ward->Dismiss();
    inventory = inventory_;
  });
  inventory->StopDrivers();  // Not on the strand, which may be running on a driver's thread.
}

DeviceHealth Warden::HealthOf(const Device& device) const {
  std::shared_ptr<const Bulletin> bulletin;
  {
    const MutexLock lock(mutex_);
    bulletin = bulletin_;
  }
  DeviceHealth health;
  const auto add = [&](State state, const std::string& reason) {
    if (health.state == State::kReady) health.state = state;
    absl::StrAppend(&health.reason, health.reason.empty() ? "" : "; ", reason);
  };
  const std::string& root = device.root().id;
  if (bulletin->quarantines.contains(root)) {
    add(State::kQuarantined, Describe(bulletin->quarantines.at(root)));
  }
  const Device* listed = bulletin->inventory->Find(device.id);
  for (const auto& [id, cordon] : bulletin->cordons) {
    if (id == device.id) {
      add(State::kCordoned, Describe(cordon));
    } else if (listed != nullptr && Closes(id, *listed, *bulletin->inventory)) {
      add(State::kCordoned, absl::StrCat("it shares hardware with ", id, ", ", Describe(cordon)));
    }
  }
  if (bulletin->recovering.contains(root)) {
    add(State::kRecovering, absl::StrCat("recovering, after ", bulletin->recovering.at(root)));
  }
  return health;
}

bool Warden::AnyDeviceReady() const {
  const MutexLock lock(mutex_);
  const Bulletin& bulletin = *bulletin_;
  return std::ranges::any_of(bulletin.inventory->devices(), [&](const Device& device) {
    return !bulletin.quarantines.contains(device.root().id);
  });
}

void Warden::OnChange(std::function<void()> changed) {
  RunAndWait([&] {
    changed_ = std::move(changed);
    if (changed_) changed_();
  });
}

void Warden::Cordon(CordonOrder order, Done done) {
  strand_.Run([this, order = std::move(order), done = std::move(done)] {
    Close(order, /*drain=*/false, std::nullopt, done);
  });
}

void Warden::Drain(CordonOrder order, std::optional<absl::Duration> deadline, Done done) {
  std::optional<Instant> due;
  if (deadline) due = After(clock_.Now(), *deadline);
  strand_.Run([this, order = std::move(order), due, done = std::move(done)] {
    Close(order, /*drain=*/true, due, done);
  });
}

void Warden::Uncordon(std::string device_id, Done done) {
  strand_.Run([this, typed = std::move(device_id), done = std::move(done)] {
    if (stopped_) return done(Stopping());
    const Device* device = inventory_->Find(typed);
    std::string id = device != nullptr ? device->id : typed;
    for (const auto& [cordoned, cordon] : book_->cordons()) {
      if (device == nullptr && absl::EqualsIgnoreCase(cordoned, typed)) id = cordoned;
    }
    const auto lift = [this, id](std::optional<server::Cordon>& cordon) {
      if (std::exchange(cordon, std::nullopt)) return absl::OkStatus();
      const Device* listed = inventory_->Find(id);
      if (listed == nullptr) return NotFound(id, *inventory_);
      for (const auto& [other, its_cordon] : book_->cordons()) {
        if (!Closes(other, *listed, *inventory_)) continue;
        return Error(reason::kBadRequest, id,
                     " has no cordon of its own, but shares hardware with ", other,
                     "; uncordon that");
      }
      return absl::OkStatus();
    };
    book_->ChangeCordon(id, lift, [this, id, done](const absl::Status& status) {
      if (status.ok()) {
        lessor_.CallOffDrain(id);
        Publish();
      }
      done(status);
    });
  });
}

void Warden::RunAndWait(const std::function<void()>& task) {
  const auto ran = std::make_shared<std::promise<void>>();
  const std::future<void> finished = ran->get_future();
  strand_.Run([&task, ran] {
    task();
    ran->set_value();
  });
  finished.wait();
}

void Warden::Watch(const Inventory& inventory) {
  inventory_ = &inventory;
  for (const auto& [id, ward] : wards_) {
    const Device* device = inventory.Find(id);
    // A listing that failed says nothing against a driver that is at work.
    if (device != nullptr || !inventory.MayBeHidden(id)) ward->MoveTo(device);
  }
  for (const Device& device : inventory.all()) {
    if (device.parent != nullptr || device.simulated() || wards_.contains(device.id)) continue;
    wards_[device.id] = std::make_unique<Ward>(
        Ward::Surroundings{lessor_, clock_, strand_, *book_, policy_, [this] { Publish(); }},
        device);
  }
  Publish();
}

void Warden::Close(const CordonOrder& order, bool drain, std::optional<Instant> deadline,
                   Done done) {
  if (stopped_) return done(Stopping());
  const Device* device = inventory_->Find(order.device_id);
  if (device == nullptr) return done(NotFound(order.device_id, *inventory_));
  const auto edit = [order, drain, deadline,
                     now = clock_.WallNow()](std::optional<server::Cordon>& cordon) {
    if (!cordon) cordon = server::Cordon{.time = now};
    cordon->admin = order.admin;
    if (!order.reason.empty()) cordon->reason = order.reason;
    if (drain) {
      cordon->draining = true;
      cordon->deadline = deadline;
    }
    return absl::OkStatus();
  };
  book_->ChangeCordon(
      device->id, edit,
      [this, id = device->id, drain, done = std::move(done)](const absl::Status& status) {
        if (status.ok()) Publish();
        if (status.ok() && drain) GiveNotice(id);
        done(status);
      });
}

void Warden::GiveNotice(const std::string& device_id) {
  const server::Cordon& cordon = book_->cordons().at(device_id);
  lessor_.Drain(
      device_id,
      absl::StrCat(device_id, " is being drained by ", Quote(cordon.admin), WordsOf(cordon)),
      cordon.deadline);
}

void Warden::Publish() {
  auto bulletin =
      std::make_shared<Bulletin>(Bulletin{inventory_, book_->cordons(), book_->quarantines()});
  for (const auto& [id, ward] : wards_) {
    if (!ward->recovering_from().empty()) bulletin->recovering[id] = ward->recovering_from();
  }
  std::vector<Lessor::Closure> closures;
  closures.reserve(bulletin->quarantines.size() + bulletin->cordons.size());
  // Another driver may well work where this one fails, but a cordon is about the hardware.
  for (const auto& [id, quarantine] : bulletin->quarantines) {
    closures.push_back({id, absl::StrCat("it is quarantined, after ", quarantine.reason)});
  }
  for (const auto& [id, cordon] : bulletin->cordons) {
    closures.push_back({id, absl::StrCat("it is cordoned", WordsOf(cordon)), true});
  }
  lessor_.SetClosures(std::move(closures));
  {
    const MutexLock lock(mutex_);
    bulletin_ = std::move(bulletin);
  }
  if (changed_) changed_();
}

}  // namespace devbroker::server
