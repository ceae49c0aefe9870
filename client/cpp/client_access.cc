// Client's identity and tokens, and the record of admins' actions.

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"
#include "client/cpp/pages.h"
#include "devbroker/client.h"

namespace devbroker {

absl::StatusOr<v1::Caller> Client::WhoAmI() const {
  ASSIGN_OR_RETURN(v1::GetCallerResponse response, connection_->Call(v1::GetCallerRequest()));
  return std::move(*response.mutable_caller());
}

absl::StatusOr<v1::CreateTokenResponse> Client::CreateToken(const TokenOptions& options) const {
  RETURN_IF_ERROR(internal::CheckUtf8("the owner", options.owner));
  RETURN_IF_ERROR(internal::CheckUtf8("the lease id", options.lease_id));
  RETURN_IF_ERROR(internal::CheckUtf8("the description", options.description));
  v1::CreateTokenRequest request;
  v1::Token& token = *request.mutable_token();
  token.set_owner(options.owner);
  token.set_role(options.role);
  token.set_lease_id(options.lease_id);
  token.set_description(options.description);
  if (options.ttl) {
    *token.mutable_expire_time() = google::protobuf::util::TimeUtil::NanosecondsToTimestamp(
        absl::ToUnixNanos(absl::Now() + *options.ttl));
  }
  return connection_->Call(request);
}

absl::StatusOr<std::vector<std::string>> Client::RevokeToken(const std::string& id) const {
  RETURN_IF_ERROR(internal::CheckUtf8("the token's id", id));
  v1::RevokeTokenRequest request;
  request.set_id(id);
  ASSIGN_OR_RETURN(const v1::RevokeTokenResponse response, connection_->Call(request));
  return std::vector(response.revoked_ids().begin(), response.revoked_ids().end());
}

absl::StatusOr<std::vector<v1::Token>> Client::Tokens() const {
  return internal::AllPages(*connection_, v1::ListTokensRequest(),
                            &v1::ListTokensResponse::mutable_tokens);
}

absl::StatusOr<std::vector<v1::AdminAction>> Client::AdminActions(size_t limit) const {
  v1::ListAdminActionsRequest request;
  request.set_page_size(std::min(limit, internal::kLargestPage));
  return internal::AllPages(*connection_, request, &v1::ListAdminActionsResponse::mutable_actions,
                            limit);
}

}  // namespace devbroker
