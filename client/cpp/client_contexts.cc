// Client's sub-devices and contexts.

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"
#include "client/cpp/repeatable_call.h"
#include "devbroker/client.h"

namespace devbroker {

absl::StatusOr<SubDevice> Client::Root(const Target& target) const {
  ASSIGN_OR_RETURN(const Target resolved, Resolve(target));
  ASSIGN_OR_RETURN(const v1::Queue queue, internal::RequireQueue(resolved, "a sub-device"));
  v1::GetSubDeviceRequest request;
  request.set_lease_id(queue.lease_id());
  request.set_partition(queue.partition());
  ASSIGN_OR_RETURN(v1::GetSubDeviceResponse response, connection_->Call(request));
  return SubDevice(connection_, queue.lease_id(), std::move(*response.mutable_sub_device()));
}

absl::StatusOr<Context> Client::CreateContext(std::vector<SubDevice> members,
                                              const RequestOptions& options) const {
  if (members.empty()) return Error(reason::kBadRequest, "a context needs at least one member");
  v1::CreateContextRequest request;
  request.set_lease_id(members.front().lease_id());
  request.set_partition(members.front().partition());
  for (const SubDevice& member : members) {
    if (member.lease_id() != request.lease_id() || member.partition() != request.partition()) {
      return Error(reason::kBadRequest,
                   "a context's members must all belong to one partition of one lease");
    }
    request.add_members(member.id());
  }
  ASSIGN_OR_RETURN(v1::CreateContextResponse response,
                   internal::RepeatableCall(*connection_, request, options.request_id));
  return Context(connection_, std::move(*response.mutable_context()), std::move(members));
}

absl::StatusOr<std::vector<v1::DriverCall>> Client::DriverCalls(const Target& lease) const {
  ASSIGN_OR_RETURN(const Target resolved, Resolve(lease));
  ASSIGN_OR_RETURN(const v1::Queue queue, internal::RequireQueue(resolved, "a trace"));
  v1::ListDriverCallsRequest request;
  request.set_lease_id(queue.lease_id());
  request.set_page_size(internal::kLargestPage);
  std::vector<v1::DriverCall> calls;
  do {
    ASSIGN_OR_RETURN(v1::ListDriverCallsResponse page, connection_->Call(request));
    for (v1::DriverCall& call : *page.mutable_calls()) calls.push_back(std::move(call));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return calls;
}

}  // namespace devbroker
