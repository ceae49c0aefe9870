// The services that describe the daemon and the machine.

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "base/version.h"
#include "devbroker/v1/device.grpc.pb.h"
#include "devbroker/v1/version.grpc.pb.h"
#include "server/drivers/surveyor.h"
#include "server/health/warden.h"
#include "server/rpc/services.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

constexpr int kMaxProcesses = 1000;

// Tells which lease a process runs on.
class Attribution {
 public:
  Attribution(Lessor& lessor, const std::set<std::string>& admins)
      : lessor_(lessor), inventory_(lessor.inventory()), admins_(admins) {
    for (const Occupant& occupant : lessor.Occupants()) {
      absl::StatusOr<Lease> lease = lessor.Get(occupant.lease_id);
      occupied_.insert(occupant.lease_id);
      if (lease.ok()) by_pid_.emplace(occupant.pid, std::move(lease->record));
    }
  }

  // That of the nearest ancestor that occupies one, if any. An occupant's pid is only its caller's
  // word, so it counts for the owner's own processes alone, unless the owner is an admin. Otherwise
  // it is one that its user holds for a program and nobody occupies, as with `lease env`.
  std::string LeaseOf(const Sighting& process) {
    const auto has_device = [&](const PartitionRecord& partition) {
      const Device* device = inventory_.Find(partition.device);
      return device != nullptr && device->root().info.hardware_id == process.use.hardware_id;
    };
    for (const uint32_t pid : process.lineage) {
      for (auto [entry, end] = by_pid_.equal_range(pid); entry != end; ++entry) {
        const LeaseRecord& lease = entry->second;
        if ((lease.owner == process.user || admins_.contains(lease.owner)) &&
            std::ranges::any_of(lease.partitions, has_device)) {
          return lease.id;
        }
      }
    }
    const auto [own, added] = by_user_.try_emplace(process.user);
    if (added) own->second = lessor_.List(0, kMaxProcesses, {.owner = process.user});
    for (const Lease& lease : own->second) {
      if (lease.record.use == LeaseUse::kProgram && !occupied_.contains(lease.record.id) &&
          std::ranges::any_of(lease.record.partitions, has_device)) {
        return lease.record.id;
      }
    }
    return "";
  }

 private:
  Lessor& lessor_;
  const Inventory& inventory_;
  const std::set<std::string>& admins_;
  std::multimap<uint32_t, LeaseRecord> by_pid_;
  std::set<std::string> occupied_;
  std::map<std::string, std::vector<Lease>> by_user_;
};

// The first visible device of that hardware, by choice the given driver's. Null if all are hidden.
const Device* ShownAs(const Inventory& inventory, const std::string& backend,
                      const std::string& hardware_id) {
  const Device* other_view = nullptr;
  for (const Device& device : inventory.devices()) {
    if (device.root().info.hardware_id != hardware_id) continue;
    if (device.backend == backend) return &device;
    if (other_view == nullptr) other_view = &device;
  }
  return other_view;
}

void Report(const Sightings& sightings, Lessor& lessor, const std::optional<std::string>& user,
            v1::ListProcessesResponse& response) {
  const Inventory& inventory = lessor.inventory();
  Attribution attribution(lessor, sightings.admins);
  for (const Sighting& process : sightings.processes) {
    if (user && process.user != *user) continue;
    const Device* device = ShownAs(inventory, process.backend, process.use.hardware_id);
    if (device == nullptr || response.processes_size() == kMaxProcesses) continue;
    v1::DeviceProcess& added = *response.add_processes();
    added.set_device(device->id);
    added.set_pid(process.use.pid);
    added.set_user(process.user);
    added.set_name(process.name);
    added.set_memory_bytes(process.use.memory_bytes);
    added.set_lease_id(attribution.LeaseOf(process));
  }
  for (const auto& [backend, by_hardware] : sightings.busy_percent) {
    for (const auto& [hardware_id, percent] : by_hardware) {
      const Device* device = ShownAs(inventory, backend, hardware_id);
      if (device != nullptr) (*response.mutable_busy_percent())[device->id] = percent;
    }
  }
  response.mutable_blind_drivers()->insert(sightings.blindness.begin(), sightings.blindness.end());
}

class VersionService final : public BrokerService<v1::VersionService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* GetVersion(CallContext* context, const v1::GetVersionRequest* request,
                           v1::GetVersionResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor&) {
      response->set_version(Version());
      response->set_git_revision(GitRevision());
      for (const DriverListing& driver : broker().inventory().drivers()) {
        v1::DriverVersion& added = *response->add_drivers();
        added.set_name(driver.backend);
        added.set_runtime_version(driver.runtime_version);
      }
      return absl::OkStatus();
    });
  }
};

class DeviceService final : public BrokerService<v1::DeviceService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* ListDevices(CallContext* context, const v1::ListDevicesRequest* request,
                            v1::ListDevicesResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor&) {
      for (const auto& [device, free] : broker().lessor.NotLeased()) {
        if (request->type() == v1::DEVICE_TYPE_UNSPECIFIED ||
            request->type() == static_cast<v1::DeviceType>(device->info.type)) {
          *response->add_devices() = ToApi(*device, free, broker().warden.HealthOf(*device));
        }
      }
      for (const DriverListing& driver : broker().inventory().drivers()) {
        *response->add_drivers() = ToApi(driver);
      }
      return absl::OkStatus();
    });
  }

  UnaryReactor* ListProcesses(CallContext* context, const v1::ListProcessesRequest* request,
                              v1::ListProcessesResponse* response) override {
    return AnswerLater(
        gate(), context, request,
        [&](const Visitor& caller, const std::shared_ptr<UnaryCall>& call) {
          broker().surveyor.Request(
              [call, response, &lessor = broker().lessor, user = caller.visible_owner(),
               counted_as_open = call->Overseer(gate(), *context)](
                  const absl::StatusOr<std::shared_ptr<const Sightings>>& sightings) {
                call->Answer(sightings.status(),
                             [&] { Report(**sightings, lessor, user, *response); });
              });
          return absl::OkStatus();
        });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeVersionService(Broker broker, Gate& gate) {
  return std::make_unique<VersionService>(std::move(broker), gate);
}

std::unique_ptr<grpc::Service> MakeDeviceService(Broker broker, Gate& gate) {
  return std::make_unique<DeviceService>(std::move(broker), gate);
}

}  // namespace devbroker::server
