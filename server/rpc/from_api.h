// Checks API messages, and turns them into the core's values. A value that this daemon does not
// know is refused, never ignored.

#ifndef DEVBROKER_SERVER_RPC_FROM_API_H_
#define DEVBROKER_SERVER_RPC_FROM_API_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "devbroker/v1/lease.pb.h"
#include "server/access/visitor.h"

namespace devbroker::server {

absl::Status NotSupported(absl::string_view what);
// BAD_REQUEST if `amount`, which is `what`, is above `limit`.
absl::Status CheckLimit(absl::string_view what, size_t amount, size_t limit);
absl::Status CheckRequestId(const std::string& request_id);
// Narrows `owner`, which the caller has asked about, to one whose records it may read.
absl::Status NarrowToVisible(const Visitor& caller, std::optional<std::string>& owner);

// BAD_REQUEST unless `duration`, which is `what`, is from `least` to 365 days.
absl::StatusOr<absl::Duration> FromApi(const google::protobuf::Duration& duration,
                                       absl::string_view what,
                                       absl::Duration least = absl::ZeroDuration());
// BAD_REQUEST unless `time`, which is `what`, is in the years 1 to 9999.
absl::StatusOr<absl::Time> FromApi(const google::protobuf::Timestamp& time, absl::string_view what);
absl::StatusOr<ByAffinity> FromApi(v1::AffinityDomain domain);
// No part at all is one empty part.
absl::StatusOr<std::vector<Part>> FromApi(const google::protobuf::RepeatedPtrField<v1::Part>& parts,
                                          const Caller& caller, const Inventory& inventory);
absl::StatusOr<LeaseRequest> FromApi(const v1::AcquireLeaseRequest& request, const Visitor& caller,
                                     const Inventory& inventory);
absl::StatusOr<LabelChange> FromApi(const v1::UpdateLeaseRequest& request);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_FROM_API_H_
