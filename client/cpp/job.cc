#include "devbroker/job.h"

#include <utility>

#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"

namespace devbroker {
namespace {

template <typename Request>
Request Naming(const std::string& lease_id, const std::string& job_id) {
  Request request;
  request.set_lease_id(lease_id);
  request.set_job_id(job_id);
  return request;
}

}  // namespace

SubmittedJob::SubmittedJob(std::shared_ptr<const internal::Connection> connection,
                           const v1::Job& description)
    : connection_(std::move(connection)),
      lease_id_(description.lease_id()),
      id_(description.id()) {}

absl::StatusOr<v1::Job> SubmittedJob::Poll() const {
  ASSIGN_OR_RETURN(const v1::GetJobResponse response,
                   connection_->Call(Naming<v1::GetJobRequest>(lease_id_, id_)));
  return response.job();
}

absl::StatusOr<v1::Job> SubmittedJob::Cancel() const {
  ASSIGN_OR_RETURN(const v1::CancelJobResponse response,
                   connection_->Call(Naming<v1::CancelJobRequest>(lease_id_, id_)));
  return response.job();
}

absl::StatusOr<v1::Job> SubmittedJob::AwaitSuccess(absl::Duration timeout) const {
  ASSIGN_OR_RETURN(v1::WaitJobResponse response,
                   connection_->Await(Naming<v1::WaitJobRequest>(lease_id_, id_), timeout));
  RETURN_IF_ERROR(internal::FailureOf(response.job()));
  return std::move(*response.mutable_job());
}

absl::StatusOr<NonzeroResult> Job::Wait(absl::Duration timeout) {
  ASSIGN_OR_RETURN(v1::Job ended, AwaitSuccess(timeout));
  ASSIGN_OR_RETURN(NonzeroResult result, internal::ResultOf(std::move(ended)));
  if (result.job.nonzero().has_buffer() && !std::exchange(buffer_taken_, true)) {
    result.buffer = Buffer(connection(), result.job.nonzero().buffer());
  }
  return result;
}

}  // namespace devbroker
