// Checks API messages, and turns them into the core's values. A field that is only planned is
// refused with NOT_SUPPORTED, never ignored.

#ifndef DEVBROKER_SERVER_RPC_FROM_API_H_
#define DEVBROKER_SERVER_RPC_FROM_API_H_

#include <string>

#include "absl/status/statusor.h"
#include "devbroker/v1/lease.pb.h"
#include "server/leases/lease.h"

namespace devbroker::server {

absl::Status NotSupported(absl::string_view what);
absl::Status CheckRequestId(const std::string& request_id);

absl::StatusOr<Part> FromApi(const v1::Part& part);
absl::StatusOr<LeaseRequest> FromApi(const v1::AcquireLeaseRequest& request, const Caller& caller);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_FROM_API_H_
