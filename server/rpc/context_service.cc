// The service for a lease's sub-devices, contexts and driver calls.

#include "base/error.h"
#include "base/status_macros.h"
#include "devbroker/v1/context.grpc.pb.h"
#include "server/rpc/from_api.h"
#include "server/rpc/paging.h"
#include "server/rpc/services.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

absl::StatusOr<SplitRule> RuleOf(const v1::SplitDeviceRequest& request) {
  if (request.has_equally()) return Equally{request.equally()};
  if (request.has_by_counts()) {
    const auto& counts = request.by_counts().counts();
    return ByCounts{{counts.begin(), counts.end()}};
  }
  if (request.has_by_affinity_domain()) {
    ASSIGN_OR_RETURN(const ByAffinity rule, FromApi(request.by_affinity_domain()));
    return rule;
  }
  return Error(reason::kBadSplit, "say how to split: equally, by_counts or by_affinity_domain");
}

class ContextService final : public BrokerService<v1::ContextService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* SplitDevice(CallContext* context, const v1::SplitDeviceRequest* request,
                            v1::SplitDeviceResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) -> absl::Status {
      RETURN_IF_ERROR(CheckRequestId(request->request_id()));
      ASSIGN_OR_RETURN(const SplitRule rule, RuleOf(*request));
      ASSIGN_OR_RETURN(const auto partition, PartitionOf(caller, *request));
      ASSIGN_OR_RETURN(
          const std::vector<SubDevice> children,
          partition->sub_devices().Split(request->sub_device_id(), rule, request->request_id()));
      for (const SubDevice& child : children) *response->add_sub_devices() = ToApi(child);
      return absl::OkStatus();
    });
  }

  UnaryReactor* GetSubDevice(CallContext* context, const v1::GetSubDeviceRequest* request,
                             v1::GetSubDeviceResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) -> absl::Status {
      ASSIGN_OR_RETURN(const auto partition, PartitionOf(caller, *request));
      ASSIGN_OR_RETURN(const SubDevice found,
                       partition->sub_devices().Find(request->sub_device_id()));
      *response->mutable_sub_device() = ToApi(found);
      return absl::OkStatus();
    });
  }

  UnaryReactor* DeleteSubDevice(CallContext* context, const v1::DeleteSubDeviceRequest* request,
                                v1::DeleteSubDeviceResponse* /*response*/) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) -> absl::Status {
      ASSIGN_OR_RETURN(const auto partition, PartitionOf(caller, *request));
      return partition->sub_devices().Remove(request->sub_device_id());
    });
  }

  UnaryReactor* CreateContext(CallContext* context, const v1::CreateContextRequest* request,
                              v1::CreateContextResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& caller, const auto& call) -> absl::Status {
          RETURN_IF_ERROR(CheckRequestId(request->request_id()));
          ASSIGN_OR_RETURN(const auto partition, PartitionOf(caller, *request));
          const bool retriable = !request->request_id().empty();
          partition->CreateContext(
              {request->members().begin(), request->members().end()}, request->request_id(),
              [=](const absl::StatusOr<ContextInfo>& made) {
                const bool told = call->Answer(
                    made.status(), [&] { *response->mutable_context() = ToApi(*made); });
                // Without a request id, nobody can find a context whose caller has gone.
                if (!told && made.ok() && !retriable) {
                  partition->contexts().Remove(made->id).IgnoreError();
                }
              });
          return absl::OkStatus();
        });
  }

  UnaryReactor* DeleteContext(CallContext* context, const v1::DeleteContextRequest* request,
                              v1::DeleteContextResponse* /*response*/) override {
    return AnswerLater(gate(), context, request, [&](const Visitor& caller, const auto& call) {
      workspaces().DeleteContext(
          caller, request->lease_id(), request->partition(), request->context_id(),
          [call](const absl::Status& status) { call->Answer(status, [] {}); });
      return absl::OkStatus();
    });
  }

  UnaryReactor* ListDriverCalls(CallContext* context, const v1::ListDriverCallsRequest* request,
                                v1::ListDriverCallsResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) -> absl::Status {
      ASSIGN_OR_RETURN(const auto workspace, workspaces().Open(caller, request->lease_id()));
      ASSIGN_OR_RETURN(const int64_t after, NumberInToken(request->page_token(), 0));
      response->set_next_page_token(FillPage(
          workspace->trace->List(after, ItemsToFetch(request->page_size())), request->page_size(),
          *response->mutable_calls(), [](const TracedCall& last) { return last.number; }));
      return absl::OkStatus();
    });
  }

 private:
  Workspaces& workspaces() const { return broker().dispatcher.workspaces(); }

  template <typename Request>
  absl::StatusOr<std::shared_ptr<Partition>> PartitionOf(const Caller& caller,
                                                         const Request& request) const {
    return workspaces().OpenPartition(caller, request.lease_id(), request.partition());
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeContextService(Broker broker, Gate& gate) {
  return std::make_unique<ContextService>(std::move(broker), gate);
}

}  // namespace devbroker::server
