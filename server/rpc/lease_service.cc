// The service that grants and ends leases.

#include "base/status_macros.h"
#include "base/text.h"
#include "devbroker/v1/lease.grpc.pb.h"
#include "server/access/audit.h"
#include "server/rpc/from_api.h"
#include "server/rpc/handover.h"
#include "server/rpc/lease_streams.h"
#include "server/rpc/paging.h"
#include "server/rpc/seats.h"
#include "server/rpc/services.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxStreams = 16384;
constexpr size_t kMaxStreamsPerUser = 1024;

// Answers `call` with a lease, and returns whether the caller was still there.
template <typename Response>
auto AnswerWithLease(const std::shared_ptr<UnaryCall>& call, Response* response) {
  return [call, response](const absl::StatusOr<Lease>& lease) {
    return call->Answer(lease.status(), [&] { *response->mutable_lease() = ToApi(*lease); });
  };
}

// Also records it if an admin has done `action` to another's lease.
template <typename Response>
auto AnswerAndAudit(const std::shared_ptr<UnaryCall>& call, Response* response, const Audit& audit,
                    const Visitor& caller, const char* action) {
  return [answer = AnswerWithLease(call, response), &audit, caller,
          action](const absl::StatusOr<Lease>& lease) {
    if (lease.ok() && lease->record.owner != caller.name) {
      audit.Record(caller, action, lease->record.id, "of " + Quote(lease->record.owner));
    }
    answer(lease);
  };
}

// A page's worth, and one more.
std::vector<Lease> VisibleLeases(Lessor& lessor, const Visitor& caller, uint64_t after_token,
                                 const v1::ListLeasesRequest& request) {
  if (caller.only_lease.empty()) {
    return lessor.List(after_token, ItemsToFetch(request.page_size()),
                       {caller.visible_owner(), request.include_ending()});
  }
  absl::StatusOr<Lease> own = lessor.GetActive(caller, caller.only_lease);
  if (!own.ok() || own->record.fencing_token <= after_token) return {};
  return {*std::move(own)};
}

class LeaseService final : public BrokerService<v1::LeaseService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* AcquireLease(CallContext* context, const v1::AcquireLeaseRequest* request,
                             v1::AcquireLeaseResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& caller, const auto& call) -> absl::Status {
          Lessor& lessor = broker().lessor;
          ASSIGN_OR_RETURN(LeaseRequest wanted, FromApi(*request, caller, lessor.inventory()));
          auto granted = [attempt = handovers_->Begin(wanted),
                          answer =
                              AnswerWithLease(call, response)](const absl::StatusOr<Lease>& lease) {
            const bool told = answer(lease);
            if (!lease.ok()) return;
            attempt->Granted(*lease);
            if (told) attempt->Told();
          };
          const Lessor::Ticket ticket = lessor.Acquire(std::move(wanted), std::move(granted));
          call->IfCancelled([&lessor, ticket] { lessor.Withdraw(ticket); });
          return absl::OkStatus();
        });
  }

  UnaryReactor* RenewLease(CallContext* context, const v1::RenewLeaseRequest* request,
                           v1::RenewLeaseResponse* response) override {
    return AnswerLater(gate(), context, request, [&](const Visitor& caller, const auto& call) {
      broker().lessor.Renew(caller, request->lease_id(), AnswerWithLease(call, response));
      return absl::OkStatus();
    });
  }

  UnaryReactor* ReleaseLease(CallContext* context, const v1::ReleaseLeaseRequest* request,
                             v1::ReleaseLeaseResponse* response) override {
    return AnswerLater(gate(), context, request, [&](const Visitor& caller, const auto& call) {
      broker().lessor.End(caller, request->lease_id(), EndReason::kReleased,
                          AnswerAndAudit(call, response, broker().audit, caller, "revoke_lease"));
      return absl::OkStatus();
    });
  }

  UnaryReactor* GetLease(CallContext* context, const v1::GetLeaseRequest* request,
                         v1::GetLeaseResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) -> absl::Status {
      ASSIGN_OR_RETURN(const Lease lease, broker().lessor.Get(request->lease_id()));
      if (!caller.sees_all) RETURN_IF_ERROR(CheckOwner(caller, lease.record));
      *response->mutable_lease() = ToApi(lease);
      return absl::OkStatus();
    });
  }

  UnaryReactor* ListLeases(CallContext* context, const v1::ListLeasesRequest* request,
                           v1::ListLeasesResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) -> absl::Status {
      ASSIGN_OR_RETURN(const int64_t after, NumberInToken(request->page_token(), 0));
      response->set_next_page_token(
          FillPage(VisibleLeases(broker().lessor, caller, after, *request), request->page_size(),
                   *response->mutable_leases(),
                   [](const Lease& last) { return last.record.fencing_token; }));
      return absl::OkStatus();
    });
  }

  UnaryReactor* UpdateLease(CallContext* context, const v1::UpdateLeaseRequest* request,
                            v1::UpdateLeaseResponse* response) override {
    return AnswerLater(gate(), context, request,
                       [&](const Visitor& caller, const auto& call) -> absl::Status {
                         ASSIGN_OR_RETURN(const LabelChange change, FromApi(*request));
                         broker().lessor.Relabel(
                             caller, request->lease_id(), change,
                             AnswerAndAudit(call, response, broker().audit, caller, "label_lease"));
                         return absl::OkStatus();
                       });
  }

  HoldLeaseReactor* HoldLease(CallContext* context, const v1::HoldLeaseRequest* request) override {
    const absl::StatusOr<Visitor> caller = gate().Admit(context, *request);
    std::optional<Gate::Meter> meter;
    if (caller.ok()) meter.emplace(gate(), *context);
    return StartHoldingLease(broker().lessor, seats_, *handovers_, caller, *request);
  }

  WatchLeaseReactor* WatchLease(CallContext* context,
                                const v1::WatchLeaseRequest* request) override {
    return StartWatchingLease(broker().lessor, seats_, gate().Admit(context, *request), *request);
  }

  OccupyLeaseReactor* OccupyLease(CallContext* context,
                                  const v1::OccupyLeaseRequest* request) override {
    return StartOccupyingLease(broker().lessor, seats_, gate().Admit(context, *request), *request);
  }

  UnaryReactor* ListWaiters(CallContext* context, const v1::ListWaitersRequest* request,
                            v1::ListWaitersResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) -> absl::Status {
      ASSIGN_OR_RETURN(const int64_t after, NumberInToken(request->page_token(), 0));
      response->set_next_page_token(
          FillPage(broker().lessor.Waiters(after, ItemsToFetch(request->page_size()),
                                           caller.visible_owner()),
                   request->page_size(), *response->mutable_waiters(),
                   [](const Waiter& last) { return last.position; }));
      return absl::OkStatus();
    });
  }

 private:
  const std::shared_ptr<Handovers> handovers_ =
      std::make_shared<Handovers>(broker().lessor, broker().clock);
  Seats seats_{"streams that hold or watch leases", kMaxStreams, kMaxStreamsPerUser};
};

}  // namespace

std::unique_ptr<grpc::Service> MakeLeaseService(Broker broker, Gate& gate) {
  return std::make_unique<LeaseService>(std::move(broker), gate);
}

}  // namespace devbroker::server
