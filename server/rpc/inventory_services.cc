// The services that describe the daemon and the machine.

#include "base/version.h"
#include "devbroker/v1/device.grpc.pb.h"
#include "devbroker/v1/version.grpc.pb.h"
#include "server/health/warden.h"
#include "server/rpc/services.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

class VersionService final : public BrokerService<v1::VersionService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* GetVersion(CallContext* context, const v1::GetVersionRequest* /*request*/,
                           v1::GetVersionResponse* response) override {
    return AnswerNow(peers(), context, [&](const Caller&) {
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
    return AnswerNow(peers(), context, [&](const Caller&) {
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
};

}  // namespace

std::unique_ptr<grpc::Service> MakeVersionService(Broker broker, const Peers& peers) {
  return std::make_unique<VersionService>(std::move(broker), peers);
}

std::unique_ptr<grpc::Service> MakeDeviceService(Broker broker, const Peers& peers) {
  return std::make_unique<DeviceService>(std::move(broker), peers);
}

}  // namespace devbroker::server
