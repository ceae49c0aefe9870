#ifndef DEVBROKER_CLIENT_CPP_REPEATABLE_CALL_H_
#define DEVBROKER_CLIENT_CPP_REPEATABLE_CALL_H_

#include <string>

#include "base/error.h"
#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"

namespace devbroker::internal {

// Gives `request` the id `request_id`, or a random one if that is empty.
template <typename Request>
absl::Status SetRequestId(Request& request, const std::string& request_id) {
  RETURN_IF_ERROR(CheckUtf8("the request id", request_id));
  request.set_request_id(request_id.empty() ? NewRequestId() : request_id);
  return absl::OkStatus();
}

// Sends `request` under such an id. UNAVAILABLE has it as the detail "request_id", since the daemon
// may have acted before the connection broke.
template <typename Request>
auto RepeatableCall(const Connection& connection, Request& request, const std::string& request_id)
    -> decltype(connection.Call(request)) {
  RETURN_IF_ERROR(SetRequestId(request, request_id));
  auto response = connection.Call(request);
  if (!absl::IsUnavailable(response.status())) return response;
  return WithDetail(response.status(), "request_id", request.request_id());
}

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_REPEATABLE_CALL_H_
