// The service that explains selections.

#include "base/status_macros.h"
#include "base/version.h"
#include "devbroker/v1/decision.grpc.pb.h"
#include "devbroker/v1/device.grpc.pb.h"
#include "devbroker/v1/version.grpc.pb.h"
#include "server/rpc/from_api.h"
#include "server/rpc/paging.h"
#include "server/rpc/services.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

class DecisionService final : public BrokerService<v1::DecisionService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* SelectDevice(CallContext* context, const v1::SelectDeviceRequest* request,
                             v1::SelectDeviceResponse* response) override {
    return AnswerNow(peers(), context, [&](const Caller& caller) {
      if (!request->context_id().empty()) return NotSupported("the field context_id");
      ASSIGN_OR_RETURN(const Part part, FromApi(request->part()));
      *response->mutable_decision() = ToApi(broker().lessor.Preview(caller.name, part));
      return absl::OkStatus();
    });
  }

  UnaryReactor* GetDecision(CallContext* context, const v1::GetDecisionRequest* request,
                            v1::GetDecisionResponse* response) override {
    return AnswerLater(peers(), context, [&](const Caller&, const auto& call) {
      const uint64_t id = request->id();
      broker().store.FindDecisions({.min_id = id, .max_id = id}, [=](const auto& found) {
        const absl::Status status =
            found.ok() && found->empty()
                ? Error(reason::kDecisionNotFound, "there is no decision ", id,
                        "; it was never made, or retention has dropped it")
                : found.status();
        call->Answer(status, [&] { *response->mutable_decision() = ToApi(found->front()); });
      });
      return absl::OkStatus();
    });
  }

  UnaryReactor* ListDecisions(CallContext* context, const v1::ListDecisionsRequest* request,
                              v1::ListDecisionsResponse* response) override {
    return AnswerLater(peers(), context, [&](const Caller&, const auto& call) -> absl::Status {
      ASSIGN_OR_RETURN(DecisionQuery query, FromApi(request->filter()));
      ASSIGN_OR_RETURN(const int64_t before, NumberInToken(request->page_token(), INT64_MAX));
      query.max_id = before - 1;
      query.limit = ItemsToFetch(request->page_size());
      broker().store.FindDecisions(std::move(query), [=](const auto& found) {
        call->Answer(found.status(), [&] {
          response->set_next_page_token(FillPage(*found, request->page_size(),
                                                 *response->mutable_decisions(),
                                                 [](const Decision& last) { return last.id; }));
        });
      });
      return absl::OkStatus();
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeDecisionService(Broker broker, const Peers& peers) {
  return std::make_unique<DecisionService>(broker, peers);
}

}  // namespace devbroker::server
