// What only admins may do.

#include <memory>
#include <string>
#include <utility>

#include "base/status_macros.h"
#include "base/text.h"
#include "devbroker/v1/admin.grpc.pb.h"
#include "server/access/audit.h"
#include "server/health/warden.h"
#include "server/rpc/drain_stream.h"
#include "server/rpc/from_api.h"
#include "server/rpc/paging.h"
#include "server/rpc/services.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxDeviceIdBytes = 4096;
constexpr size_t kMaxReasonBytes = 512;

// The id as the inventory spells it. The warden refuses one that is unknown.
absl::StatusOr<std::string> DeviceIdOf(const std::string& typed, const Inventory& inventory) {
  if (typed.empty()) {
    return Error(reason::kBadRequest, "name a device by its id; `devbroker devices` lists them");
  }
  RETURN_IF_ERROR(CheckLimit("the length of the device's id", typed.size(), kMaxDeviceIdBytes));
  const Device* device = inventory.Find(typed);
  return device == nullptr ? typed : device->id;
}

template <typename Request>
absl::StatusOr<CordonOrder> OrderOf(const Request& request, const Caller& caller,
                                    const Inventory& inventory) {
  ASSIGN_OR_RETURN(std::string id, DeviceIdOf(request.device(), inventory));
  RETURN_IF_ERROR(CheckLimit("the length of the reason", request.reason().size(), kMaxReasonBytes));
  return CordonOrder{std::move(id), caller.name, request.reason()};
}

// A hidden device has nothing free, and of one that is away only the id is known.
v1::Device Describe(const std::string& id, const Broker& broker) {
  for (const auto& [device, free] : broker.lessor.NotLeased()) {
    if (device->id == id) return ToApi(*device, free, broker.warden.HealthOf(*device));
  }
  if (const Device* hidden = broker.inventory().Find(id)) {
    return ToApi(*hidden, {}, broker.warden.HealthOf(*hidden));
  }
  v1::Device away;
  away.set_id(id);
  return away;
}

void DescribeMachine(const Broker& broker, v1::RescanDevicesResponse& response) {
  for (const auto& [device, free] : broker.lessor.NotLeased()) {
    *response.add_devices() = ToApi(*device, free, broker.warden.HealthOf(*device));
  }
  for (const DriverListing& driver : broker.inventory().drivers()) {
    *response.add_drivers() = ToApi(driver);
  }
}

std::string WordsOf(const CordonOrder& order) {
  return order.reason.empty() ? "" : "reason " + Quote(order.reason);
}

// The gate lets only admins in. Its callbacks may outlast it, so they hold copies of what they
// need.
class AdminService final : public BrokerService<v1::AdminService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* RevokeLease(CallContext* context, const v1::RevokeLeaseRequest* request,
                            v1::RevokeLeaseResponse* response) override {
    return AnswerLater(gate(), context, request, [&](const Visitor& admin, const auto& call) {
      broker().lessor.End(
          admin, request->lease_id(), EndReason::kRevoked,
          [&audit = broker().audit, admin, call, response](const absl::StatusOr<Lease>& lease) {
            if (lease.ok()) {
              audit.Record(admin, "revoke_lease", lease->record.id,
                           "of " + Quote(lease->record.owner));
            }
            call->Answer(lease.status(), [&] { *response->mutable_lease() = ToApi(*lease); });
          });
      return absl::OkStatus();
    });
  }

  UnaryReactor* CordonDevice(CallContext* context, const v1::CordonDeviceRequest* request,
                             v1::CordonDeviceResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& admin, const auto& call) -> absl::Status {
          ASSIGN_OR_RETURN(const CordonOrder order, OrderOf(*request, admin, broker().inventory()));
          broker().warden.Cordon(
              order, [broker = broker(), admin, order, call, response](const absl::Status& status) {
                if (status.ok())
                  broker.audit.Record(admin, "cordon", order.device_id, WordsOf(order));
                call->Answer(status, [&] {
                  *response->mutable_device() = Describe(order.device_id, broker);
                });
              });
          return absl::OkStatus();
        });
  }

  UnaryReactor* UncordonDevice(CallContext* context, const v1::UncordonDeviceRequest* request,
                               v1::UncordonDeviceResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& admin, const auto& call) -> absl::Status {
          ASSIGN_OR_RETURN(const std::string id,
                           DeviceIdOf(request->device(), broker().inventory()));
          broker().warden.Uncordon(id, [broker = broker(), drains = drains_, admin, id, call,
                                        response](const absl::Status& status) {
            if (status.ok()) {
              broker.audit.Record(admin, "uncordon", id);
              drains->CallOff(id, admin.name);
            }
            call->Answer(status, [&] { *response->mutable_device() = Describe(id, broker); });
          });
          return absl::OkStatus();
        });
  }

  DrainReactor* DrainDevice(CallContext* context, const v1::DrainDeviceRequest* request) override {
    return drains_->Start(CheckDrain(context, *request));
  }

  UnaryReactor* RescanDevices(CallContext* context, const v1::RescanDevicesRequest* request,
                              v1::RescanDevicesResponse* response) override {
    return AnswerLater(gate(), context, request, [&](const Visitor& admin, const auto& call) {
      broker().audit.Record(admin, "rescan", "");
      broker().rescan([broker = broker(), call, response](const absl::Status& status) {
        call->Answer(status, [&] { DescribeMachine(broker, *response); });
      });
      return absl::OkStatus();
    });
  }

  UnaryReactor* ListAdminActions(CallContext* context, const v1::ListAdminActionsRequest* request,
                                 v1::ListAdminActionsResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor&, const auto& call) -> absl::Status {
          ASSIGN_OR_RETURN(const int64_t before, NumberInToken(request->page_token(), INT64_MAX));
          const uint32_t size = request->page_size();
          broker().store.FindAdminActions(
              before, ItemsToFetch(size),
              [=](const auto& actions) {
                call->Answer(actions.status(), [&] {
                  response->set_next_page_token(
                      FillPage(*actions, size, *response->mutable_actions(),
                               [](const AdminAction& last) { return last.id; }));
                });
              },
              call->Overseer(gate(), *context));
          return absl::OkStatus();
        });
  }

 private:
  absl::StatusOr<DrainRequest> CheckDrain(CallContext* context,
                                          const v1::DrainDeviceRequest& request) const {
    ASSIGN_OR_RETURN(const Visitor admin, gate().Admit(context, request));
    DrainRequest drain;
    ASSIGN_OR_RETURN(drain.order, OrderOf(request, admin, broker().inventory()));
    if (request.has_deadline()) {
      ASSIGN_OR_RETURN(drain.deadline, FromApi(request.deadline(), "the deadline"));
    }
    std::string detail =
        drain.deadline ? "deadline in " + absl::FormatDuration(*drain.deadline) : "no deadline";
    if (!drain.order.reason.empty()) absl::StrAppend(&detail, ", ", WordsOf(drain.order));
    drain.on_begun = [&audit = broker().audit, admin, id = drain.order.device_id, detail] {
      audit.Record(admin, "drain", id, detail);
    };
    return drain;
  }

  const std::shared_ptr<DrainStreams> drains_ =
      std::make_shared<DrainStreams>(broker().warden, broker().lessor);
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAdminService(Broker broker, Gate& gate) {
  return std::make_unique<AdminService>(std::move(broker), gate);
}

}  // namespace devbroker::server
