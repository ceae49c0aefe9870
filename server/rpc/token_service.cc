// The services for who the caller is, and for tokens.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "devbroker/v1/token.grpc.pb.h"
#include "server/access/audit.h"
#include "server/access/tokens.h"
#include "server/rpc/from_api.h"
#include "server/rpc/paging.h"
#include "server/rpc/services.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

absl::StatusOr<TokenRecord> WantedBy(const v1::Token& token) {
  if (!v1::Role_IsValid(token.role())) return NotSupported("that role");
  TokenRecord wanted{.owner = token.owner(),
                     .role = static_cast<Role>(token.role()),
                     .lease_id = token.lease_id(),
                     .description = token.description()};
  if (token.has_expire_time()) {
    ASSIGN_OR_RETURN(wanted.expire_time, FromApi(token.expire_time(), "the token's expiry"));
  }
  return wanted;
}

// A token for the admin's own lease gives nothing that a user could not have, and a scheduler makes
// one for each of its leases, so those are left out.
void RecordCreation(const Audit& audit, const Visitor& maker, const TokenRecord& token) {
  if (!token.lease_id.empty() && token.owner == maker.name) return;
  audit.Record(maker, "create_token", token.id,
               absl::StrCat("for ", Quote(token.owner), ", as ", NameOf(token.role),
                            token.lease_id.empty() ? "" : " of " + token.lease_id));
}

class IdentityService final : public BrokerService<v1::IdentityService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* GetCaller(CallContext* context, const v1::GetCallerRequest* request,
                          v1::GetCallerResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) {
      *response->mutable_caller() = ToApi(caller);
      return absl::OkStatus();
    });
  }
};

class TokenService final : public BrokerService<v1::TokenService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* CreateToken(CallContext* context, const v1::CreateTokenRequest* request,
                            v1::CreateTokenResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& caller, const auto& call) -> absl::Status {
          ASSIGN_OR_RETURN(TokenRecord wanted, WantedBy(request->token()));
          broker().tokens.Issue(caller, std::move(wanted),
                                [&audit = broker().audit, caller, call,
                                 response](const absl::StatusOr<Tokens::Issued>& issued) {
                                  if (issued.ok()) RecordCreation(audit, caller, issued->token);
                                  call->Answer(issued.status(), [&] {
                                    *response->mutable_token() = ToApi(issued->token);
                                    response->set_secret(issued->secret);
                                  });
                                });
          return absl::OkStatus();
        });
  }

  UnaryReactor* ListTokens(CallContext* context, const v1::ListTokensRequest* request,
                           v1::ListTokensResponse* response) override {
    return AnswerNow(gate(), context, request, [&](const Visitor& caller) {
      const uint32_t size = request->page_size();
      response->set_next_page_token(
          FillPage(broker().tokens.List(caller, request->page_token(), ItemsToFetch(size)), size,
                   *response->mutable_tokens(), [](const TokenRecord& last) { return last.id; }));
      return absl::OkStatus();
    });
  }

  UnaryReactor* RevokeToken(CallContext* context, const v1::RevokeTokenRequest* request,
                            v1::RevokeTokenResponse* response) override {
    return AnswerLater(gate(), context, request, [&](const Visitor& caller, const auto& call) {
      broker().tokens.Revoke(caller, request->id(),
                             [&audit = broker().audit, caller, call,
                              response](const absl::StatusOr<std::vector<std::string>>& ids) {
                               if (ids.ok()) audit.Record(caller, "revoke_token", ids->front());
                               call->Answer(ids.status(), [&] {
                                 response->mutable_revoked_ids()->Add(ids->begin(), ids->end());
                               });
                             });
      return absl::OkStatus();
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeIdentityService(Broker broker, Gate& gate) {
  return std::make_unique<IdentityService>(std::move(broker), gate);
}

std::unique_ptr<grpc::Service> MakeTokenService(Broker broker, Gate& gate) {
  return std::make_unique<TokenService>(std::move(broker), gate);
}

}  // namespace devbroker::server
