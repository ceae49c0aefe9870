// Checks the API's jobs and tensors, and turns them into the core's values.

#ifndef DEVBROKER_SERVER_RPC_JOB_FROM_API_H_
#define DEVBROKER_SERVER_RPC_JOB_FROM_API_H_

#include "absl/status/statusor.h"
#include "devbroker/v1/job.pb.h"
#include "server/jobs/requests.h"
#include "server/jobs/tensor_writer.h"
#include "server/jobs/workspaces.h"

namespace devbroker::server {

absl::StatusOr<hal::TensorSpec> FromApi(const v1::TensorSpec& spec);
absl::StatusOr<SynchronizeTarget> FromApi(const v1::SynchronizeRequest& request,
                                          const Inventory& inventory);

// Checks a job, and takes in its input if that came with it. `coordinates` is how the call would
// return them. See NonzeroJob for `client`.
absl::StatusOr<AdmittedJob> AdmitJob(Workspaces& workspaces, const Caller& caller,
                                     const v1::NonzeroJob& job, NonzeroOutput coordinates,
                                     const std::string& client = "");
absl::StatusOr<AdmittedJob> AdmitJob(Workspaces& workspaces, const Caller& caller,
                                     const v1::AddScalarJob& job);
absl::StatusOr<AdmittedJob> AdmitJob(Workspaces& workspaces, const Caller& caller,
                                     const v1::RunJobsRequest& request);

// Takes in the input of an admitted nonzero.
TensorWriter InputWriter(const AdmittedJob& admitted, const v1::TensorSpec& sent_as);

inline Layout LayoutOf(const v1::TensorSpec& spec) {
  return {spec.column_major(), spec.big_endian()};
}

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_JOB_FROM_API_H_
