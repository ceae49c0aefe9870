// The service that explains selections.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "devbroker/v1/decision.grpc.pb.h"
#include "server/rpc/decision_watch.h"
#include "server/rpc/from_api.h"
#include "server/rpc/paging.h"
#include "server/rpc/services.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

// A page ends early at this much, by BytesOf(), since it is put together on the store's thread.
constexpr size_t kEnoughPageBytes = size_t{2} << 20;
// Parts times devices, in one SelectDevice call.
constexpr size_t kMaxCandidates = 25'000;
constexpr size_t kMaxFilterTextBytes = 4096;

absl::StatusOr<std::optional<std::string>> TextOf(const char* field, const std::string& text) {
  RETURN_IF_ERROR(CheckLimit(absl::StrCat("the length of the filter's `", field, "`"), text.size(),
                             kMaxFilterTextBytes));
  return text.empty() ? std::nullopt : std::optional(text);
}

absl::StatusOr<DecisionFilter> FilterOf(const v1::DecisionFilter& filter, const Visitor& caller,
                                        const Inventory& inventory) {
  if (!v1::Outcome_IsValid(filter.outcome())) return NotSupported("that outcome");
  DecisionFilter out;
  if (filter.has_since()) {
    ASSIGN_OR_RETURN(out.since, FromApi(filter.since(), "the filter's `since`"));
  }
  if (filter.has_until()) {
    ASSIGN_OR_RETURN(out.until, FromApi(filter.until(), "the filter's `until`"));
  }
  ASSIGN_OR_RETURN(out.owner, TextOf("owner", filter.owner()));
  RETURN_IF_ERROR(NarrowToVisible(caller, out.owner));
  ASSIGN_OR_RETURN(out.selected, TextOf("device", filter.device()));
  if (const Device* known = inventory.Find(filter.device())) out.selected = known->id;
  ASSIGN_OR_RETURN(out.lease_id, TextOf("lease_id", filter.lease_id()));
  if (filter.outcome() != v1::OUTCOME_UNSPECIFIED) {
    out.refused = filter.outcome() == v1::OUTCOME_REFUSED;
  }
  return out;
}

class DecisionService final : public BrokerService<v1::DecisionService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* SelectDevice(CallContext* context, const v1::SelectDeviceRequest* request,
                             v1::SelectDeviceResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) -> absl::Status {
      ASSIGN_OR_RETURN(std::vector<Part> parts,
                       FromApi(request->parts(), caller, broker().inventory()));
      if (!request->has_context()) return Preview(caller, parts, *response);
      if (parts.size() > 1) {
        return Error(reason::kBadRequest, "a selection within a context takes one part, not ",
                     parts.size());
      }
      const v1::ContextName& name = request->context();
      ASSIGN_OR_RETURN(const Device* const member,
                       broker().dispatcher.workspaces().DeviceInContext(
                           caller, name.lease_id(), name.partition(), name.context_id()));
      ASSIGN_OR_RETURN(const Decision decision,
                       broker().lessor.SelectInContext(caller.name, std::move(parts[0]), member));
      *response->add_decisions() = ToMessage(decision);
      return absl::OkStatus();
    });
  }

  UnaryReactor* GetDecision(CallContext* context, const v1::GetDecisionRequest* request,
                            v1::GetDecisionResponse* response) override {
    return AnswerLater(gate(), context, request, [&](const Visitor& caller, const auto& call) {
      const uint64_t id = request->id();
      broker().store.FindDecisions(
          {.min_id = id, .max_id = id},
          [=, this](const auto& found) {
            absl::Status status =
                found.ok() && found->empty()
                    ? Error(reason::kDecisionNotFound, "there is no decision ", id,
                            "; it was never stored, or retention has dropped it")
                    : found.status();
            if (status.ok()) {
              std::optional<std::string> owner = found->front().owner;
              status = NarrowToVisible(caller, owner);
            }
            call->Answer(status,
                         [&] { *response->mutable_decision() = ToMessage(found->front()); });
          },
          call->Overseer(gate(), *context));
      return absl::OkStatus();
    });
  }

  UnaryReactor* ListDecisions(CallContext* context, const v1::ListDecisionsRequest* request,
                              v1::ListDecisionsResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& caller, const auto& call) -> absl::Status {
          const uint32_t fetched = ItemsToFetch(request->page_size());
          DecisionQuery query{.limit = fetched, .enough_bytes = kEnoughPageBytes};
          ASSIGN_OR_RETURN(query.filter, FilterOf(request->filter(), caller, broker().inventory()));
          ASSIGN_OR_RETURN(const int64_t before, NumberInToken(request->page_token(), INT64_MAX));
          query.max_id = before - 1;
          broker().store.FindDecisions(
              std::move(query),
              [=, this](const auto& found) {
                call->Answer(found.status(), [&] { FillDecisions(*found, fetched, *response); });
              },
              call->Overseer(gate(), *context));
          return absl::OkStatus();
        });
  }

  WatchReactor* WatchDecisions(CallContext* context,
                               const v1::WatchDecisionsRequest* request) override {
    return watches_.Start([&]() -> absl::StatusOr<WatchRequest> {
      ASSIGN_OR_RETURN(const Visitor caller, gate().Admit(context, *request));
      WatchRequest watch{.owner = caller.name};
      ASSIGN_OR_RETURN(watch.filter, FilterOf(request->filter(), caller, broker().inventory()));
      if (request->has_after_id()) watch.after_id = request->after_id();
      return watch;
    }());
  }

 private:
  v1::Decision ToMessage(const Decision& decision) const {
    v1::Decision message = ToApi(decision);
    message.set_simulated(broker().inventory().simulated());
    return message;
  }

  absl::Status Preview(const Caller& caller, const std::vector<Part>& parts,
                       v1::SelectDeviceResponse& response) const {
    const size_t devices = broker().inventory().devices().size();
    if (parts.size() > 1 && parts.size() * devices > kMaxCandidates) {
      return Error(reason::kLimitExceeded, parts.size(), " parts among ", devices, " devices are ",
                   parts.size() * devices, " candidates to explain; the limit is ", kMaxCandidates,
                   ", so ask about fewer parts");
    }
    const std::vector<Decision> decisions = broker().lessor.Preview(caller.name, parts);
    for (const Decision& decision : decisions) *response.add_decisions() = ToMessage(decision);
    if (decisions.size() == 1 || response.ByteSizeLong() <= kMaxMessageBytes) {
      return absl::OkStatus();
    }
    return Error(reason::kLimitExceeded, "the answer takes ", FormatBytes(response.ByteSizeLong()),
                 ", more than a message holds; ask about fewer parts, or read decisions ",
                 decisions.front().id, " to ", decisions.back().id, " one by one");
  }

  // `found` answers a query for `fetched` decisions, which is one more than the page holds.
  void FillDecisions(const std::vector<Decision>& found, uint32_t fetched,
                     v1::ListDecisionsResponse& page) const {
    size_t bytes = 0;
    size_t count = 0;
    for (const Decision& decision : found) {
      bytes += BytesOf(decision);
      if (count + 1 == fetched || (count > 0 && bytes >= kEnoughPageBytes)) break;
      *page.add_decisions() = ToMessage(decision);
      ++count;
    }
    if (count < found.size() || bytes >= kEnoughPageBytes) {
      page.set_next_page_token(absl::StrCat(found[count - 1].id));
    }
  }

  DecisionWatches watches_{broker().store, std::bind_front(&DecisionService::ToMessage, this)};
};

}  // namespace

std::unique_ptr<grpc::Service> MakeDecisionService(Broker broker, Gate& gate) {
  return std::make_unique<DecisionService>(std::move(broker), gate);
}

}  // namespace devbroker::server
