#include "server/metrics/gauges.h"

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <span>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "base/version.h"
#include "server/metrics/meters.h"

namespace devbroker::server {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

// In the order of their enumerations, which start at 1.
constexpr std::array kDriverStates = {"available", "absent", "failed"};
constexpr std::array kDeviceStates = {"ready", "cordoned", "recovering", "quarantined"};
constexpr std::array kMpsStates = {"off", "on", "turning_on", "turning_off", "failed"};

struct Gauge : prometheus::MetricFamily {
  template <typename Number>
  void Set(Labels labels, Number value) {
    prometheus::ClientMetric& added = metric.emplace_back();
    added.label = std::move(labels);
    added.gauge.value = static_cast<double>(value);
  }

  // A series for each state, of which the one that holds is 1.
  template <typename State>
  void SetState(const prometheus::ClientMetric::Label& label, std::span<const char* const> names,
                State state) {
    for (size_t i = 0; i < names.size(); ++i) {
      Set({label, {"state", names[i]}}, i + 1 == static_cast<size_t>(state));
    }
  }
};

class Page {
 public:
  // The result stays valid for as long as the page does.
  Gauge& Add(const char* name, const char* help) {
    return gauges_.emplace_back(Gauge{{name, help, prometheus::MetricType::Gauge}});
  }

  std::vector<prometheus::MetricFamily> Take() {
    return {std::make_move_iterator(gauges_.begin()), std::make_move_iterator(gauges_.end())};
  }

 private:
  std::deque<Gauge> gauges_;
};

void AddDevices(Lessor& lessor, const Warden& warden, Page& page) {
  Gauge& drivers = page.Add("devbroker_driver_state", "Whether a driver is in this state.");
  for (const DriverListing& driver : lessor.inventory().drivers()) {
    drivers.SetState({"driver", driver.backend}, kDriverStates, driver.state);
  }
  Gauge& info = page.Add("devbroker_device_info", "What a device is.");
  Gauge& state = page.Add("devbroker_device_state", "Whether a device is in this state.");
  Gauge& mps = page.Add("devbroker_device_mps", "Whether MPS is in this state on a device.");
  Gauge& units = page.Add("devbroker_device_units", "A device's units.");
  Gauge& free_units = page.Add("devbroker_device_free_units", "The units that no lease has.");
  Gauge& memory = page.Add("devbroker_device_memory_bytes", "A device's leasable memory.");
  Gauge& free_memory =
      page.Add("devbroker_device_free_memory_bytes", "The memory that is in no lease's budget.");
  for (const auto& [device, free] : lessor.NotLeased()) {
    const prometheus::ClientMetric::Label id = {"device", device->id};
    info.Set({id,
              {"hardware", device->info.hardware_id},
              {"backend", device->backend},
              {"type", std::string(hal::NameOf(device->info.type))},
              {"name", device->info.name}},
             1);
    state.SetState(id, kDeviceStates, warden.HealthOf(*device).state);
    if (device->mps.state != MpsState::kUnspecified) {
      mps.SetState(id, kMpsStates, device->mps.state);
    }
    units.Set({id}, device->units());
    free_units.Set({id}, free.units.size());
    memory.Set({id}, device->leasable_memory);
    free_memory.Set({id}, free.memory);
    meters::ExpectFaults(device->root().id);
  }
}

void AddLeases(Lessor& lessor, Page& page) {
  // A few at a time, so that no renewal waits long for the lessor's lock.
  constexpr size_t kStep = 100;
  const LeaseFilter filter = {.include_ending = true};
  const absl::Time now = absl::Now();
  size_t for_jobs = 0;
  size_t for_programs = 0;
  absl::Duration longest_ending;
  for (std::vector<Lease> some = lessor.List(0, kStep, filter); !some.empty();
       some = lessor.List(some.back().record.fencing_token, kStep, filter)) {
    for (const Lease& lease : some) {
      if (lease.record.end) {
        longest_ending = std::max(longest_ending, now - lease.record.end->time);
      } else {
        ++(lease.record.use == LeaseUse::kProgram ? for_programs : for_jobs);
      }
    }
  }
  Gauge& leases = page.Add("devbroker_leases", "Active leases.");
  leases.Set({{"use", "jobs"}}, for_jobs);
  leases.Set({{"use", "program"}}, for_programs);
  page.Add("devbroker_longest_ending_seconds", "How long a lease has kept its units past its end.")
      .Set({}, absl::ToDoubleSeconds(longest_ending));

  const std::vector<Waiter> waiters = lessor.Waiters();
  absl::Duration longest;
  for (const Waiter& waiter : waiters) longest = std::max(longest, now - waiter.arrival);
  page.Add("devbroker_waiters", "Requests in line.").Set({}, waiters.size());
  page.Add("devbroker_longest_wait_seconds", "The age of the oldest request in line.")
      .Set({}, absl::ToDoubleSeconds(longest));
}

}  // namespace

std::vector<prometheus::MetricFamily> Gauges::Collect() const {
  Page page;
  page.Add("devbroker_build_info", "The daemon's version.")
      .Set({{"version", Version()}, {"revision", GitRevision()}}, 1);
  page.Add("devbroker_state_writable", "Whether the state database can be written.")
      .Set({}, store_.writable());
  AddDevices(lessor_, warden_, page);
  AddLeases(lessor_, page);
  return page.Take();
}

}  // namespace devbroker::server
