// The daemon's calls, with absl::Status for errors. No header that the rest of the library uses
// includes gRPC.

#ifndef DEVBROKER_CLIENT_CPP_CONNECTION_H_
#define DEVBROKER_CLIENT_CPP_CONNECTION_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/address.h"
#include "client/cpp/chunk_reader.h"
#include "client/cpp/feed.h"
#include "client/cpp/secrets.h"
#include "devbroker/connect_options.h"
#include "devbroker/tensor.h"
#include "devbroker/v1/admin.pb.h"
#include "devbroker/v1/buffer.pb.h"
#include "devbroker/v1/context.pb.h"
#include "devbroker/v1/decision.pb.h"
#include "devbroker/v1/device.pb.h"
#include "devbroker/v1/job.pb.h"
#include "devbroker/v1/lease.pb.h"
#include "devbroker/v1/token.pb.h"
#include "devbroker/v1/usage.pb.h"
#include "devbroker/v1/version.pb.h"

namespace devbroker::internal {

struct Stubs;

// UNAVAILABLE, for a daemon that has been silent.
absl::Status NoAnswer(absl::string_view subject, absl::Duration timeout);

// Thread-safe. Lease calls have a socket of their own, which is opened at the first one.
class Connection {
 public:
  // Succeeds once the daemon has answered a call. UNAVAILABLE's message is the bare cause, such as
  // "Connection refused".
  static absl::StatusOr<std::shared_ptr<const Connection>> Open(const Address& address,
                                                                const Secrets& secrets,
                                                                const ConnectOptions& options);

  Connection(const Address& address, const Secrets& secrets, const ConnectOptions& options);
  ~Connection();

  const std::string& address() const { return address_; }
  // Whether the address is one of this machine's own.
  bool local() const { return local_; }
  absl::Duration call_timeout() const;
  absl::Duration retry_timeout() const;

  // Calls that the daemon answers at once. Silence for the call timeout is UNAVAILABLE. While the
  // daemon is away they are tried again, so one that makes something needs a request id.
  absl::StatusOr<v1::GetVersionResponse> Call(const v1::GetVersionRequest& request) const;
  absl::StatusOr<v1::ListDevicesResponse> Call(const v1::ListDevicesRequest& request) const;
  absl::StatusOr<v1::SelectDeviceResponse> Call(const v1::SelectDeviceRequest& request) const;
  absl::StatusOr<v1::GetDecisionResponse> Call(const v1::GetDecisionRequest& request) const;
  absl::StatusOr<v1::ListDecisionsResponse> Call(const v1::ListDecisionsRequest& request) const;
  absl::StatusOr<v1::AcquireLeaseResponse> Call(const v1::AcquireLeaseRequest& request) const;
  absl::StatusOr<v1::ReleaseLeaseResponse> Call(const v1::ReleaseLeaseRequest& request) const;
  absl::StatusOr<v1::GetLeaseResponse> Call(const v1::GetLeaseRequest& request) const;
  absl::StatusOr<v1::ListLeasesResponse> Call(const v1::ListLeasesRequest& request) const;
  absl::StatusOr<v1::RevokeLeaseResponse> Call(const v1::RevokeLeaseRequest& request) const;
  absl::StatusOr<v1::SplitDeviceResponse> Call(const v1::SplitDeviceRequest& request) const;
  absl::StatusOr<v1::GetSubDeviceResponse> Call(const v1::GetSubDeviceRequest& request) const;
  absl::StatusOr<v1::CreateContextResponse> Call(const v1::CreateContextRequest& request) const;
  absl::StatusOr<v1::ListDriverCallsResponse> Call(const v1::ListDriverCallsRequest& request) const;
  absl::StatusOr<v1::SubmitJobResponse> Call(const v1::SubmitJobRequest& request) const;
  absl::StatusOr<v1::GetJobResponse> Call(const v1::GetJobRequest& request) const;
  absl::StatusOr<v1::CancelJobResponse> Call(const v1::CancelJobRequest& request) const;
  absl::StatusOr<v1::RenewLeaseResponse> Call(const v1::RenewLeaseRequest& request) const;
  absl::StatusOr<v1::UpdateLeaseResponse> Call(const v1::UpdateLeaseRequest& request) const;
  absl::StatusOr<v1::CordonDeviceResponse> Call(const v1::CordonDeviceRequest& request) const;
  absl::StatusOr<v1::UncordonDeviceResponse> Call(const v1::UncordonDeviceRequest& request) const;
  absl::StatusOr<v1::RescanDevicesResponse> Call(const v1::RescanDevicesRequest& request) const;
  absl::StatusOr<v1::ListWaitersResponse> Call(const v1::ListWaitersRequest& request) const;
  absl::StatusOr<v1::ListProcessesResponse> Call(const v1::ListProcessesRequest& request) const;
  absl::StatusOr<v1::GetUsageResponse> Call(const v1::GetUsageRequest& request) const;
  absl::StatusOr<v1::GetCallerResponse> Call(const v1::GetCallerRequest& request) const;
  absl::StatusOr<v1::ListTokensResponse> Call(const v1::ListTokensRequest& request) const;
  absl::StatusOr<v1::ListAdminActionsResponse> Call(
      const v1::ListAdminActionsRequest& request) const;
  // These are not tried again: what they delete does not outlive a daemon.
  absl::StatusOr<v1::DeleteSubDeviceResponse> Call(const v1::DeleteSubDeviceRequest& request) const;
  absl::StatusOr<v1::DeleteContextResponse> Call(const v1::DeleteContextRequest& request) const;
  absl::StatusOr<v1::DeleteBufferResponse> Call(const v1::DeleteBufferRequest& request) const;
  // Nor these, which would not give the same answer twice.
  absl::StatusOr<v1::CreateTokenResponse> Call(const v1::CreateTokenRequest& request) const;
  absl::StatusOr<v1::RevokeTokenResponse> Call(const v1::RevokeTokenRequest& request) const;
  // Nor are these. `patience` replaces the call timeout if it is shorter.
  absl::StatusOr<v1::AcquireLeaseResponse> CallOnce(const v1::AcquireLeaseRequest& request) const;
  absl::StatusOr<v1::RenewLeaseResponse> CallOnce(const v1::RenewLeaseRequest& request,
                                                  absl::Duration patience) const;

  // Calls that wait for work, and are tried again where that is safe. Past `timeout`, they fail
  // with DEADLINE_EXCEEDED.
  // `most_result_bytes` bounds the coordinates that the job can send back.
  absl::StatusOr<v1::RunJobsResponse> Await(const v1::RunJobsRequest& request,
                                            uint64_t most_result_bytes,
                                            absl::Duration timeout) const;
  absl::StatusOr<v1::WaitJobResponse> Await(const v1::WaitJobRequest& request,
                                            absl::Duration timeout) const;
  absl::StatusOr<v1::SynchronizeResponse> Await(const v1::SynchronizeRequest& request,
                                                absl::Duration timeout) const;

  // Feeds. Each first gives a lost connection a moment, and at most `timeout`, to come back.
  std::unique_ptr<Feed<v1::HoldLeaseResponse>> Follow(
      const v1::HoldLeaseRequest& request, absl::Duration timeout = absl::InfiniteDuration()) const;
  std::unique_ptr<Feed<v1::WatchLeaseResponse>> Follow(const v1::WatchLeaseRequest& request,
                                                       absl::Duration timeout) const;
  std::unique_ptr<Feed<v1::OccupyLeaseResponse>> Follow(const v1::OccupyLeaseRequest& request,
                                                        absl::Duration timeout) const;
  std::unique_ptr<Feed<v1::WatchDecisionsResponse>> Follow(const v1::WatchDecisionsRequest& request,
                                                           absl::Duration timeout) const;
  std::unique_ptr<Feed<v1::DrainDeviceResponse>> Follow(
      const v1::DrainDeviceRequest& request) const;

  // Transfers. Each stops at the first failure on either side, and returns that failure.
  absl::StatusOr<v1::Buffer> Upload(const v1::UploadBufferRequest::Header& header,
                                    ChunkReader& data, const TransferOptions& options) const;
  absl::Status Download(const v1::Buffer& buffer, const Sink& sink,
                        const TransferOptions& options) const;
  // `data` is null unless the job's input is `streamed`.
  absl::StatusOr<v1::Job> StreamNonzero(
      const v1::NonzeroJob& job, ChunkReader* data,
      const std::function<absl::Status(const v1::NonzeroResult&)>& on_count, const Sink& sink,
      const TransferOptions& options) const;

 private:
  const std::string address_;
  const bool local_;
  const std::unique_ptr<Stubs> stubs_;
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_CONNECTION_H_
