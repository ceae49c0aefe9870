// The services that grant and end leases.

#include "base/status_macros.h"
#include "devbroker/v1/admin.grpc.pb.h"
#include "devbroker/v1/lease.grpc.pb.h"
#include "server/rpc/from_api.h"
#include "server/rpc/paging.h"
#include "server/rpc/services.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

// Answers `call` with a lease, and returns whether the caller was still there.
template <typename Response>
auto AnswerWithLease(const std::shared_ptr<UnaryCall>& call, Response* response) {
  return [call, response](const absl::StatusOr<Lease>& lease) {
    return call->Answer(lease.status(), [&] { *response->mutable_lease() = ToApi(*lease); });
  };
}

class LeaseService final : public BrokerService<v1::LeaseService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* AcquireLease(CallContext* context, const v1::AcquireLeaseRequest* request,
                             v1::AcquireLeaseResponse* response) override {
    return AnswerLater(
        peers(), context, [&](const Caller& caller, const auto& call) -> absl::Status {
          ASSIGN_OR_RETURN(LeaseRequest wanted, FromApi(*request, caller, broker().inventory));
          Lessor& lessor = broker().lessor;
          lessor.Acquire(
              std::move(wanted), [&lessor, caller, answer = AnswerWithLease(call, response)](
                                     const absl::StatusOr<Lease>& lease) {
                // Without a request id, no retry can find a lease whose caller has gone.
                if (!answer(lease) && lease.ok() && lease->record.request_id.empty()) {
                  lessor.End(caller, lease->record.id, EndReason::kReleased, [](const auto&) {});
                }
              });
          return absl::OkStatus();
        });
  }

  UnaryReactor* RenewLease(CallContext* context, const v1::RenewLeaseRequest* request,
                           v1::RenewLeaseResponse* response) override {
    return AnswerLater(peers(), context, [&](const Caller& caller, const auto& call) {
      broker().lessor.Renew(caller, request->lease_id(), AnswerWithLease(call, response));
      return absl::OkStatus();
    });
  }

  UnaryReactor* ReleaseLease(CallContext* context, const v1::ReleaseLeaseRequest* request,
                             v1::ReleaseLeaseResponse* response) override {
    return AnswerLater(peers(), context, [&](const Caller& caller, const auto& call) {
      broker().lessor.End(caller, request->lease_id(), EndReason::kReleased,
                          AnswerWithLease(call, response));
      return absl::OkStatus();
    });
  }

  UnaryReactor* GetLease(CallContext* context, const v1::GetLeaseRequest* request,
                         v1::GetLeaseResponse* response) override {
    return AnswerNow(peers(), context, [&](const Caller&) -> absl::Status {
      ASSIGN_OR_RETURN(const Lease lease, broker().lessor.Get(request->lease_id()));
      *response->mutable_lease() = ToApi(lease);
      return absl::OkStatus();
    });
  }

  UnaryReactor* ListLeases(CallContext* context, const v1::ListLeasesRequest* request,
                           v1::ListLeasesResponse* response) override {
    return AnswerNow(peers(), context, [&](const Caller&) -> absl::Status {
      ASSIGN_OR_RETURN(const int64_t after, NumberInToken(request->page_token(), 0));
      response->set_next_page_token(
          FillPage(broker().lessor.List(after, ItemsToFetch(request->page_size())),
                   request->page_size(), *response->mutable_leases(),
                   [](const Lease& last) { return last.record.fencing_token; }));
      return absl::OkStatus();
    });
  }
};

class AdminService final : public BrokerService<v1::AdminService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* RevokeLease(CallContext* context, const v1::RevokeLeaseRequest* request,
                            v1::RevokeLeaseResponse* response) override {
    return AnswerLater(peers(), context, [&](const Caller& caller, const auto& call) {
      if (!caller.admin) {
        return Error(reason::kNotAllowed,
                     "only root and the daemon's user can revoke a lease, and you are ",
                     Quote(caller.name), "; release one that is your own");
      }
      broker().lessor.End(caller, request->lease_id(), EndReason::kRevoked,
                          AnswerWithLease(call, response));
      return absl::OkStatus();
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeLeaseService(Broker broker, const Peers& peers) {
  return std::make_unique<LeaseService>(broker, peers);
}

std::unique_ptr<grpc::Service> MakeAdminService(Broker broker, const Peers& peers) {
  return std::make_unique<AdminService>(broker, peers);
}

}  // namespace devbroker::server
