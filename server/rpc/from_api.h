// Checks API messages, and turns them into the core's values. A field that is only planned is
// refused with NOT_SUPPORTED, never ignored.

#ifndef DEVBROKER_SERVER_RPC_FROM_API_H_
#define DEVBROKER_SERVER_RPC_FROM_API_H_

#include <string>

#include "absl/status/statusor.h"
#include "devbroker/v1/decision.pb.h"
#include "devbroker/v1/job.pb.h"
#include "devbroker/v1/lease.pb.h"
#include "server/jobs/requests.h"
#include "server/jobs/tensor_writer.h"
#include "server/jobs/workspaces.h"
#include "server/leases/lease.h"
#include "server/store/decision_rows.h"

namespace devbroker::server {

absl::Status NotSupported(absl::string_view what);
absl::Status CheckRequestId(const std::string& request_id);

absl::StatusOr<Part> FromApi(const v1::Part& part);
absl::StatusOr<LeaseRequest> FromApi(const v1::AcquireLeaseRequest& request, const Caller& caller);
absl::StatusOr<DecisionQuery> FromApi(const v1::DecisionFilter& filter);
absl::StatusOr<hal::TensorSpec> FromApi(const v1::TensorSpec& spec);
absl::StatusOr<SynchronizeTarget> FromApi(const v1::SynchronizeRequest& request);

// Checks a job, and takes in its input if that came with it. `coordinates` is how the call would
// return them.
absl::StatusOr<AdmittedJob> AdmitJob(Workspaces& workspaces, const Caller& caller,
                                     const v1::NonzeroJob& job, NonzeroOutput coordinates);

inline Layout LayoutOf(const v1::TensorSpec& spec) {
  return {spec.column_major(), spec.big_endian()};
}

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_FROM_API_H_
