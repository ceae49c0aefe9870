#include "client/cpp/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/version.h"
#include "client/cpp/stubs.h"
#include "proto/status.h"

namespace devbroker::internal {
namespace {

constexpr int kFirstReconnectMs = 100;
constexpr int kLongestReconnectMs = 500;
// Covers the longest pause between attempts, with its jitter.
constexpr absl::Duration kReconnectWait = absl::Milliseconds(750);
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

// gRPC puts the system's words last, after the layers that they passed through.
std::string CauseOf(const grpc::Status& status) {
  const std::string& message = status.error_message();
  if (absl::StartsWith(message, "DNS resolution failed")) return "the host name does not resolve";
  const size_t last = message.rfind(": ");
  return Printable(last == std::string::npos ? message : message.substr(last + 2));
}

absl::Status NoAnswer(absl::string_view subject, absl::Duration timeout) {
  return absl::UnavailableError(
      absl::StrCat(subject, " did not answer within ", absl::FormatDuration(timeout)));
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

// Invoke(), for a call whose lateness means that the daemon is stuck or gone.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Prompt(const Stubs& stubs, Stub& stub,
                                Method<Stub, Request, Response> method, const Request& request,
                                absl::Duration patience = absl::InfiniteDuration()) {
  const Channel& channel =
      std::is_same_v<Stub, v1::LeaseService::Stub> ? stubs.lease_channel : stubs.main;
  const absl::Duration timeout = std::min(patience, stubs.call_timeout);
  absl::StatusOr<Response> response = Invoke(channel, stub, method, request, timeout);
  if (absl::IsDeadlineExceeded(response.status())) return NoAnswer("the daemon", timeout);
  return response;
}

}  // namespace

Channel::Channel(const Address& address)
    : address_(Printable(address.text)),
      channel_(grpc::CreateCustomChannel(address.target, grpc::InsecureChannelCredentials(),
                                         ArgumentsFor(address))) {}

void Channel::Prepare(grpc::ClientContext& context, absl::Duration timeout) const {
  if (timeout != absl::InfiniteDuration()) {
    context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  }
  AwaitReconnection(timeout);
}

void Channel::AwaitReconnection(absl::Duration timeout) const {
  // A failed channel fails calls at once, and reconnects promptly only while a thread waits on it.
  if (channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
    channel_->WaitForConnected(absl::ToChronoTime(absl::Now() + std::min(timeout, kReconnectWait)));
  }
}

absl::Status Channel::Explain(const grpc::Status& status) const {
  absl::Status error = FromGrpcStatus(status);
  if (error.ok() || !ReasonOf(error).empty()) return error;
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
                                                                   absl::Duration connect_timeout,
                                                                   absl::Duration call_timeout) {
  auto connection = std::make_shared<const Connection>(address, call_timeout);
  grpc::ClientContext context;
  connection->stubs_->main.Prepare(context, connect_timeout);
  v1::GetVersionResponse version;
  const grpc::Status status = connection->stubs_->version.GetVersion(&context, {}, &version);
  switch (status.error_code()) {
    case grpc::OK:
      return connection;
    case grpc::DEADLINE_EXCEEDED:
      return NoAnswer("it", connect_timeout);
    case grpc::UNIMPLEMENTED:
      return absl::UnavailableError("what listens there is not devbrokerd");
    default:
      const absl::Status error = FromGrpcStatus(status);
      return ReasonOf(error).empty() ? absl::UnavailableError(CauseOf(status)) : error;
  }
}

Connection::Connection(const Address& address, absl::Duration call_timeout)
    : address_(address.text), stubs_(std::make_unique<Stubs>(address, call_timeout)) {}

Connection::~Connection() = default;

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
  return Prompt(*stubs_, stubs_->leases, &v1::LeaseService::Stub::ReleaseLease, request);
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
  return Prompt(*stubs_, stubs_->admin, &v1::AdminService::Stub::RevokeLease, request);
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
  return Prompt(*stubs_, stubs_->contexts, &v1::ContextService::Stub::DeleteSubDevice, request);
}

absl::StatusOr<v1::CreateContextResponse> Connection::Call(
    const v1::CreateContextRequest& request) const {
  return Prompt(*stubs_, stubs_->contexts, &v1::ContextService::Stub::CreateContext, request);
}

absl::StatusOr<v1::DeleteContextResponse> Connection::Call(
    const v1::DeleteContextRequest& request) const {
  return Prompt(*stubs_, stubs_->contexts, &v1::ContextService::Stub::DeleteContext, request);
}

absl::StatusOr<v1::ListDriverCallsResponse> Connection::Call(
    const v1::ListDriverCallsRequest& request) const {
  return Prompt(*stubs_, stubs_->contexts, &v1::ContextService::Stub::ListDriverCalls, request);
}

absl::StatusOr<v1::DeleteBufferResponse> Connection::Call(
    const v1::DeleteBufferRequest& request) const {
  return Prompt(*stubs_, stubs_->buffers, &v1::BufferService::Stub::DeleteBuffer, request);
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

absl::StatusOr<v1::RenewLeaseResponse> Connection::Call(const v1::RenewLeaseRequest& request,
                                                        absl::Duration patience) const {
  return Prompt(*stubs_, stubs_->leases, &v1::LeaseService::Stub::RenewLease, request, patience);
}

absl::StatusOr<v1::RunJobsResponse> Connection::Await(const v1::RunJobsRequest& request,
                                                      absl::Duration timeout) const {
  return stubs_->sessions.Run(request, timeout);
}

absl::StatusOr<v1::WaitJobResponse> Connection::Await(const v1::WaitJobRequest& request,
                                                      absl::Duration timeout) const {
  return Invoke(stubs_->main, stubs_->jobs, &v1::JobService::Stub::WaitJob, request, timeout);
}

absl::StatusOr<v1::SynchronizeResponse> Connection::Await(const v1::SynchronizeRequest& request,
                                                          absl::Duration timeout) const {
  return Invoke(stubs_->main, stubs_->jobs, &v1::JobService::Stub::Synchronize, request, timeout);
}

}  // namespace devbroker::internal
