#include "client/cpp/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "client/cpp/messages.h"
#include "client/cpp/retry.h"
#include "client/cpp/stubs.h"
#include "proto/status.h"

namespace devbroker::internal {
namespace {

constexpr int kFirstReconnectMs = 100;
// Well within the shortest TTL, which is all that a restarted daemon waits for a renewal.
constexpr int kLongestReconnectMs = 250;
// Covers the longest pause between attempts, with its jitter.
constexpr absl::Duration kReconnectWait = absl::Milliseconds(500);
// A rescan waits for every driver to list its devices.
constexpr absl::Duration kLeastRescanTimeout = absl::Minutes(2);
// Finds a peer that vanished during a long job. A gRPC server allows a ping every five minutes.
constexpr int kKeepaliveMs = 6 * 60 * 1000;
// A selection has a decision for each part, and each of those names every device.
constexpr int kLargestAnswerBytes = 64 << 20;

grpc::ChannelArguments ArgumentsFor(const Address& address) {
  grpc::ChannelArguments arguments;
  // Without this, channels to one address share a socket.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // gRPC's retries keep a copy of what was sent.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kFirstReconnectMs);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kLongestReconnectMs);
  arguments.SetMaxReceiveMessageSize(kLargestAnswerBytes);
  arguments.SetUserAgentPrefix(absl::StrCat("devbroker/", Version()));
  if (address.local) {
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  } else {
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  }
  return arguments;
}

std::shared_ptr<grpc::ChannelCredentials> TransportFor(const Address& address,
                                                       const Secrets& secrets) {
  if (!address.is_tcp() || !secrets.any()) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({secrets.ca, secrets.key, secrets.certificate});
}

// gRPC puts the system's words last, after the layers that they passed through.
std::string CauseOf(const grpc::Status& status) {
  const std::string& message = status.error_message();
  if (absl::StartsWith(message, "DNS resolution failed")) return "the host name does not resolve";
  const size_t last = message.rfind(": ");
  return Printable(last == std::string::npos ? message : message.substr(last + 2));
}

template <typename Stub, typename Request, typename Response>
using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Invoke(const Channel& channel, Stub& stub,
                                Method<Stub, Request, Response> method, const Request& request,
                                absl::Duration timeout) {
  grpc::ClientContext context;
  channel.Prepare(context, timeout);
  Response response;
  const grpc::Status status = (stub.*method)(&context, request, &response);
  if (!status.ok()) return channel.Explain(status);
  return response;
}

// Invoke(), for a call whose lateness means that the daemon is stuck or gone. `lost` is set if an
// attempt has failed in a way that leaves open whether the daemon acted.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Persist(const Stubs& stubs, Stub& stub,
                                 Method<Stub, Request, Response> method, const Request& request,
                                 absl::Duration timeout, absl::Duration patience,
                                 bool* lost = nullptr) {
  const Channel& channel =
      std::is_same_v<Stub, v1::LeaseService::Stub> ? stubs.lease_channel : stubs.main;
  Retry retry({.patience = patience});
  while (true) {
    absl::StatusOr<Response> response = Invoke(channel, stub, method, request, timeout);
    if (absl::IsDeadlineExceeded(response.status())) return NoAnswer("the daemon", timeout);
    if (!retry.After(response.status())) return response;
    if (lost != nullptr && absl::IsUnavailable(response.status())) *lost = true;
  }
}

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Prompt(const Stubs& stubs, Stub& stub,
                                Method<Stub, Request, Response> method, const Request& request,
                                bool* lost = nullptr) {
  return Persist(stubs, stub, method, request, stubs.options.call_timeout,
                 stubs.options.retry_timeout, lost);
}

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Once(const Stubs& stubs, Stub& stub,
                              Method<Stub, Request, Response> method, const Request& request,
                              absl::Duration timeout = absl::InfiniteDuration()) {
  return Persist(stubs, stub, method, request, std::min(timeout, stubs.options.call_timeout),
                 absl::ZeroDuration());
}

// Prompt(), for a call that ends a lease. If an answer was lost, and the lease turns out to have
// ended for `end_reason`, then that attempt succeeded.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> EndLease(Stubs& stubs, Stub& stub, Method<Stub, Request, Response> method,
                                  const Request& request, v1::EndReason end_reason) {
  bool lost = false;
  absl::StatusOr<Response> response = Prompt(stubs, stub, method, request, &lost);
  if (!lost || !HasReason(response.status(), reason::kLeaseEnded)) return response;
  v1::GetLeaseRequest get;
  get.set_lease_id(request.lease_id());
  ASSIGN_OR_RETURN(const v1::GetLeaseResponse found,
                   Prompt(stubs, stubs.leases, &v1::LeaseService::Stub::GetLease, get));
  if (found.lease().end_reason() != end_reason) return response;
  Response ended;
  *ended.mutable_lease() = found.lease();
  return ended;
}

// Invoke(), for a call that waits for jobs.
template <typename Request, typename Response>
absl::StatusOr<Response> AwaitJobs(Stubs& stubs,
                                   Method<v1::JobService::Stub, Request, Response> method,
                                   const Request& request, Retry retry) {
  while (true) {
    absl::StatusOr<Response> response =
        Invoke(stubs.main, stubs.jobs, method, request, retry.left());
    if (!retry.After(response.status())) return response;
  }
}

}  // namespace

absl::Status NoAnswer(absl::string_view subject, absl::Duration timeout) {
  return absl::UnavailableError(
      absl::StrCat(subject, " did not answer within ", absl::FormatDuration(timeout)));
}

Channel::Channel(const Address& address, const Secrets& secrets)
    : address_(Printable(address.text)),
      authorization_(secrets.token.empty() ? "" : "Bearer " + secrets.token),
      channel_(grpc::CreateCustomChannel(address.target, TransportFor(address, secrets),
                                         ArgumentsFor(address))) {}

void Channel::Prepare(grpc::ClientContext& context, absl::Duration timeout) const {
  if (timeout != absl::InfiniteDuration()) {
    context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  }
  PrepareStream(context, timeout);
}

void Channel::PrepareStream(grpc::ClientContext& context, absl::Duration timeout) const {
  if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
  // A failed channel fails calls at once, and reconnects promptly only while a thread waits on it.
  if (channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
    channel_->WaitForConnected(absl::ToChronoTime(absl::Now() + std::min(timeout, kReconnectWait)));
  }
}

absl::Status Channel::Explain(const grpc::Status& status) const {
  absl::Status error = FromGrpcStatus(status);
  if (error.ok() || !ReasonOf(error).empty()) return error;
  // The daemon has cut the call off, and gRPC sends no details then.
  if (absl::IsUnauthenticated(error)) return MakeError(reason::kUnauthenticated, error.message());
  if (absl::IsDeadlineExceeded(error)) {
    return absl::DeadlineExceededError("the call did not finish within its timeout");
  }
  // A stream whose socket closes can end with any of these.
  if (absl::IsUnavailable(error) || absl::IsCancelled(error) ||
      error.message() == "Stream removed") {
    return absl::UnavailableError(
        absl::StrCat("lost the connection to the daemon at ", address_, ": ", CauseOf(status)));
  }
  if (absl::IsUnimplemented(error) && error.message().empty()) {
    return Error(reason::kNotSupported, "the daemon at ", address_,
                 " does not serve this call; it may be older than this client");
  }
  return error;
}

absl::StatusOr<std::shared_ptr<const Connection>> Connection::Open(const Address& address,
                                                                   const Secrets& secrets,
                                                                   const ConnectOptions& options) {
  auto connection = std::make_shared<const Connection>(address, secrets, options);
  grpc::Status status;
  Retry retry({.patience = absl::ZeroDuration(), .timeout = options.connect_timeout});
  do {
    grpc::ClientContext context;
    connection->stubs_->main.Prepare(context, retry.left());
    v1::GetVersionResponse version;
    status = connection->stubs_->version.GetVersion(&context, {}, &version);
  } while (retry.After(FromGrpcStatus(status)));
  switch (status.error_code()) {
    case grpc::OK:
      return connection;
    case grpc::DEADLINE_EXCEEDED:
      return NoAnswer("it", options.connect_timeout);
    case grpc::UNIMPLEMENTED:
      return absl::UnavailableError("what listens there is not devbrokerd");
    default:
      const absl::Status error = FromGrpcStatus(status);
      return ReasonOf(error).empty() ? absl::UnavailableError(CauseOf(status)) : error;
  }
}

Connection::Connection(const Address& address, const Secrets& secrets,
                       const ConnectOptions& options)
    : address_(address.text),
      local_(address.local),
      stubs_(std::make_unique<Stubs>(address, secrets, options)) {}

Connection::~Connection() = default;

absl::Duration Connection::call_timeout() const { return stubs_->options.call_timeout; }
absl::Duration Connection::retry_timeout() const { return stubs_->options.retry_timeout; }

absl::StatusOr<v1::GetVersionResponse> Connection::Call(
    const v1::GetVersionRequest& request) const {
  return Prompt(*stubs_, stubs_->version, &v1::VersionService::Stub::GetVersion, request);
}

absl::StatusOr<v1::ListDevicesResponse> Connection::Call(
    const v1::ListDevicesRequest& request) const {
  return Prompt(*stubs_, stubs_->devices, &v1::DeviceService::Stub::ListDevices, request);
}

absl::StatusOr<v1::SelectDeviceResponse> Connection::Call(
    const v1::SelectDeviceRequest& request) const {
  return Prompt(*stubs_, stubs_->decisions, &v1::DecisionService::Stub::SelectDevice, request);
}

absl::StatusOr<v1::GetDecisionResponse> Connection::Call(
    const v1::GetDecisionRequest& request) const {
  return Prompt(*stubs_, stubs_->decisions, &v1::DecisionService::Stub::GetDecision, request);
}

absl::StatusOr<v1::ListDecisionsResponse> Connection::Call(
    const v1::ListDecisionsRequest& request) const {
  return Prompt(*stubs_, stubs_->decisions, &v1::DecisionService::Stub::ListDecisions, request);
}

absl::StatusOr<v1::AcquireLeaseResponse> Connection::Call(
    const v1::AcquireLeaseRequest& request) const {
  return Prompt(*stubs_, stubs_->leases, &v1::LeaseService::Stub::AcquireLease, request);
}

absl::StatusOr<v1::ReleaseLeaseResponse> Connection::Call(
    const v1::ReleaseLeaseRequest& request) const {
  return EndLease(*stubs_, stubs_->leases, &v1::LeaseService::Stub::ReleaseLease, request,
                  v1::END_REASON_RELEASED);
}

absl::StatusOr<v1::GetLeaseResponse> Connection::Call(const v1::GetLeaseRequest& request) const {
  return Prompt(*stubs_, stubs_->leases, &v1::LeaseService::Stub::GetLease, request);
}

absl::StatusOr<v1::ListLeasesResponse> Connection::Call(
    const v1::ListLeasesRequest& request) const {
  return Prompt(*stubs_, stubs_->leases, &v1::LeaseService::Stub::ListLeases, request);
}

absl::StatusOr<v1::RevokeLeaseResponse> Connection::Call(
    const v1::RevokeLeaseRequest& request) const {
  return EndLease(*stubs_, stubs_->admin, &v1::AdminService::Stub::RevokeLease, request,
                  v1::END_REASON_REVOKED);
}

absl::StatusOr<v1::SplitDeviceResponse> Connection::Call(
    const v1::SplitDeviceRequest& request) const {
  return Prompt(*stubs_, stubs_->contexts, &v1::ContextService::Stub::SplitDevice, request);
}

absl::StatusOr<v1::GetSubDeviceResponse> Connection::Call(
    const v1::GetSubDeviceRequest& request) const {
  return Prompt(*stubs_, stubs_->contexts, &v1::ContextService::Stub::GetSubDevice, request);
}

absl::StatusOr<v1::DeleteSubDeviceResponse> Connection::Call(
    const v1::DeleteSubDeviceRequest& request) const {
  return Once(*stubs_, stubs_->contexts, &v1::ContextService::Stub::DeleteSubDevice, request);
}

absl::StatusOr<v1::CreateContextResponse> Connection::Call(
    const v1::CreateContextRequest& request) const {
  // This waits for a driver. If that hangs, the daemon's own deadline says so.
  return Persist(*stubs_, stubs_->contexts, &v1::ContextService::Stub::CreateContext, request,
                 stubs_->options.call_timeout + absl::Minutes(2), stubs_->options.retry_timeout);
}

absl::StatusOr<v1::DeleteContextResponse> Connection::Call(
    const v1::DeleteContextRequest& request) const {
  return Once(*stubs_, stubs_->contexts, &v1::ContextService::Stub::DeleteContext, request);
}

absl::StatusOr<v1::ListDriverCallsResponse> Connection::Call(
    const v1::ListDriverCallsRequest& request) const {
  return Prompt(*stubs_, stubs_->contexts, &v1::ContextService::Stub::ListDriverCalls, request);
}

absl::StatusOr<v1::DeleteBufferResponse> Connection::Call(
    const v1::DeleteBufferRequest& request) const {
  return Once(*stubs_, stubs_->buffers, &v1::BufferService::Stub::DeleteBuffer, request);
}

absl::StatusOr<v1::SubmitJobResponse> Connection::Call(const v1::SubmitJobRequest& request) const {
  return Prompt(*stubs_, stubs_->jobs, &v1::JobService::Stub::SubmitJob, request);
}

absl::StatusOr<v1::GetJobResponse> Connection::Call(const v1::GetJobRequest& request) const {
  return Prompt(*stubs_, stubs_->jobs, &v1::JobService::Stub::GetJob, request);
}

absl::StatusOr<v1::CancelJobResponse> Connection::Call(const v1::CancelJobRequest& request) const {
  return Prompt(*stubs_, stubs_->jobs, &v1::JobService::Stub::CancelJob, request);
}

absl::StatusOr<v1::RenewLeaseResponse> Connection::Call(
    const v1::RenewLeaseRequest& request) const {
  return Prompt(*stubs_, stubs_->leases, &v1::LeaseService::Stub::RenewLease, request);
}

absl::StatusOr<v1::UpdateLeaseResponse> Connection::Call(
    const v1::UpdateLeaseRequest& request) const {
  return Prompt(*stubs_, stubs_->leases, &v1::LeaseService::Stub::UpdateLease, request);
}

absl::StatusOr<v1::CordonDeviceResponse> Connection::Call(
    const v1::CordonDeviceRequest& request) const {
  return Prompt(*stubs_, stubs_->admin, &v1::AdminService::Stub::CordonDevice, request);
}

absl::StatusOr<v1::UncordonDeviceResponse> Connection::Call(
    const v1::UncordonDeviceRequest& request) const {
  return Prompt(*stubs_, stubs_->admin, &v1::AdminService::Stub::UncordonDevice, request);
}

absl::StatusOr<v1::RescanDevicesResponse> Connection::Call(
    const v1::RescanDevicesRequest& request) const {
  return Persist(*stubs_, stubs_->admin, &v1::AdminService::Stub::RescanDevices, request,
                 std::max(call_timeout(), kLeastRescanTimeout), retry_timeout());
}

absl::StatusOr<v1::ListWaitersResponse> Connection::Call(
    const v1::ListWaitersRequest& request) const {
  return Prompt(*stubs_, stubs_->leases, &v1::LeaseService::Stub::ListWaiters, request);
}

absl::StatusOr<v1::ListProcessesResponse> Connection::Call(
    const v1::ListProcessesRequest& request) const {
  return Prompt(*stubs_, stubs_->devices, &v1::DeviceService::Stub::ListProcesses, request);
}

absl::StatusOr<v1::GetUsageResponse> Connection::Call(const v1::GetUsageRequest& request) const {
  return Prompt(*stubs_, stubs_->usage, &v1::UsageService::Stub::GetUsage, request);
}

absl::StatusOr<v1::GetCallerResponse> Connection::Call(const v1::GetCallerRequest& request) const {
  return Prompt(*stubs_, stubs_->identity, &v1::IdentityService::Stub::GetCaller, request);
}

absl::StatusOr<v1::ListTokensResponse> Connection::Call(
    const v1::ListTokensRequest& request) const {
  return Prompt(*stubs_, stubs_->tokens, &v1::TokenService::Stub::ListTokens, request);
}

absl::StatusOr<v1::ListAdminActionsResponse> Connection::Call(
    const v1::ListAdminActionsRequest& request) const {
  return Prompt(*stubs_, stubs_->admin, &v1::AdminService::Stub::ListAdminActions, request);
}

absl::StatusOr<v1::CreateTokenResponse> Connection::Call(
    const v1::CreateTokenRequest& request) const {
  return Once(*stubs_, stubs_->tokens, &v1::TokenService::Stub::CreateToken, request);
}

absl::StatusOr<v1::RevokeTokenResponse> Connection::Call(
    const v1::RevokeTokenRequest& request) const {
  return Once(*stubs_, stubs_->tokens, &v1::TokenService::Stub::RevokeToken, request);
}

absl::StatusOr<v1::AcquireLeaseResponse> Connection::CallOnce(
    const v1::AcquireLeaseRequest& request) const {
  return Once(*stubs_, stubs_->leases, &v1::LeaseService::Stub::AcquireLease, request);
}

absl::StatusOr<v1::RenewLeaseResponse> Connection::CallOnce(const v1::RenewLeaseRequest& request,
                                                            absl::Duration patience) const {
  return Once(*stubs_, stubs_->leases, &v1::LeaseService::Stub::RenewLease, request, patience);
}

absl::StatusOr<v1::RunJobsResponse> Connection::Await(const v1::RunJobsRequest& request,
                                                      uint64_t most_result_bytes,
                                                      absl::Duration timeout) const {
  const bool leaves_nothing =
      request.has_nonzero() && request.nonzero().output() != v1::NONZERO_OUTPUT_BUFFER;
  Retry retry(
      {.patience = leaves_nothing ? retry_timeout() : absl::ZeroDuration(), .timeout = timeout});
  while (true) {
    absl::StatusOr<v1::RunJobsResponse> response =
        stubs_->sessions.Run(request, most_result_bytes, retry.left());
    if (!retry.After(response.ok() ? FailureOf(response->job()) : response.status())) {
      return response;
    }
  }
}

absl::StatusOr<v1::WaitJobResponse> Connection::Await(const v1::WaitJobRequest& request,
                                                      absl::Duration timeout) const {
  return AwaitJobs(*stubs_, &v1::JobService::Stub::WaitJob, request,
                   Retry({.patience = retry_timeout(), .timeout = timeout}));
}

absl::StatusOr<v1::SynchronizeResponse> Connection::Await(const v1::SynchronizeRequest& request,
                                                          absl::Duration timeout) const {
  // A restarted daemon would answer that the jobs that it has lost are done.
  return AwaitJobs(*stubs_, &v1::JobService::Stub::Synchronize, request,
                   Retry({.patience = absl::ZeroDuration(), .timeout = timeout}));
}

}  // namespace devbroker::internal
