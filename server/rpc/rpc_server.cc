#include "server/rpc/rpc_server.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "base/companion.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "server/metrics/meters.h"
#include "server/rpc/health_service.h"
#include "server/rpc/job_session.h"
#include "server/rpc/local_jobs.h"
#include "server/rpc/services.h"
#include "server/rpc/tls.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

struct ServiceKind {
  const char* name;
  std::unique_ptr<grpc::Service> (*make)(Broker, Gate&);
};

constexpr std::array<ServiceKind, 10> kServices = {{
    {"devbroker.v1.VersionService", MakeVersionService},
    {"devbroker.v1.IdentityService", MakeIdentityService},
    {"devbroker.v1.TokenService", MakeTokenService},
    {"devbroker.v1.DeviceService", MakeDeviceService},
    {"devbroker.v1.DecisionService", MakeDecisionService},
    {kLeaseServiceName, MakeLeaseService},
    {"devbroker.v1.UsageService", MakeUsageService},
    {"devbroker.v1.AdminService", MakeAdminService},
    {"devbroker.v1.BufferService", MakeBufferService},
    {"devbroker.v1.ContextService", MakeContextService},
}};

// Bounds what a caller can have gRPC hold before the gate has seen its call.
void LimitTransport(uint64_t memory, grpc::ServerBuilder& builder) {
  // Calls past this wait in their client. It is well above a user's usual limit on open calls,
  // which refuses them by name and leaves room for renewals.
  constexpr int kMaxCallsPerConnection = 8192;
  constexpr int kHandshakeMilliseconds = 10'000;
  // Only reflection's calls take one.
  constexpr int kMaxThreads = 16;
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeMilliseconds);
  grpc::ResourceQuota quota("devbrokerd");
  builder.SetResourceQuota(quota.Resize(memory).SetMaxThreads(kMaxThreads));
  // gRPC would inflate a message in full, and check its size only then.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
}

// A stranger can cause such a warning with every connection, so only a few a second are kept.
void WarnSparingly(absl::string_view text) {
  constexpr int kMostPerSecond = 10;
  static std::atomic<int64_t> second = 0;
  static std::atomic<int> count = 0;
  if (const int64_t now = absl::ToUnixSeconds(absl::Now()); second.exchange(now) != now) count = 0;
  if (++count <= kMostPerSecond) spdlog::warn("{}", std::string(text));
}

// A TCP peer can vanish without closing its connection, which would keep its place in line and its
// tied leases. gRPC's pings can't be limited to some of a server's connections.
void PingClients(absl::Duration keepalive, grpc::ServerBuilder& builder) {
  const auto milliseconds = static_cast<int>(absl::ToInt64Milliseconds(keepalive));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, milliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, milliseconds);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
}

// Keeps every line of the daemon's output in the log's format.
void CaptureLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    if (entry->severity != GPR_LOG_SEVERITY_ERROR) return spdlog::debug("gRPC: {}", entry->message);
    WarnSparingly(absl::StrCat("gRPC: ", entry->message));
  });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& message) {
        WarnSparingly("Protobuf: " + message);
      });
}

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const Broker& broker,
                                                            const Doors& doors, Gate::Rules rules) {
  CaptureLibraryLogs();
  // Never undone: after a write has blocked, gRPC's last shutdown waits ten seconds for a poller.
  grpc_init();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  auto rpc = std::make_unique<RpcServer>(broker, doors, std::move(rules));
  grpc::ServerBuilder builder;
  builder.SetContextAllocator(rpc->gate_.MakeContextAllocator());
  LimitTransport(doors.transport_memory, builder);
  for (const ServiceKind& kind : kServices) rpc->services_.push_back(kind.make(broker, rpc->gate_));
  rpc->services_.push_back(MakeJobService(broker, rpc->gate_, *rpc->job_sessions_));
  rpc->services_.push_back(
      MakeCompanionService(broker, rpc->gate_, rpc->companions_, *rpc->local_jobs_));
  for (const auto& service : rpc->services_) builder.RegisterService(service.get());
  builder.RegisterService(rpc->health_.get());

  const auto is_tcp = [](const auto& address) {
    return std::holds_alternative<TcpAddress>(address);
  };
  if (std::ranges::any_of(doors.listen, is_tcp)) {
    ASSIGN_OR_RETURN(rpc->tcp_credentials_, doors.insecure ? grpc::InsecureServerCredentials()
                                                           : TlsCredentials(doors.tls));
    // The daemon accepts these too by itself, since gRPC has no limit on their number.
    rpc->tcp_acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        rpc->tcp_credentials_);
    PingClients(doors.tcp_keepalive, builder);
  }
  rpc->server_ = builder.BuildAndStart();
  if (rpc->server_ == nullptr) {
    return Error(reason::kBadRequest, "gRPC did not start; its warnings above say why");
  }
  for (const ServiceKind& kind : kServices) rpc->SetServing(kind.name, true);
  rpc->SetServing(kJobServiceName, true);
  rpc->SetServing("devbroker.v1.CompanionService", true);
  RETURN_IF_ERROR(rpc->Listen(doors));
  return rpc;
}

absl::Status RpcServer::Listen(const Doors& doors) {
  for (ListenAddress address : doors.listen) {
    if (auto* tcp = std::get_if<TcpAddress>(&address)) {
      ASSIGN_OR_RETURN(
          listeners_.emplace_back(),
          SocketListener::OnPort(*tcp, std::bind_front(&RpcServer::HandOver, this, Door::kTcp)));
      spdlog::info("listening on {}:{}", tcp->host, tcp->port);
    } else {
      const auto& path = std::get<std::filesystem::path>(address);
      RETURN_IF_ERROR(ListenOnPath(path, Door::kLocal));
      spdlog::info("listening on unix:{}", path.string());
    }
  }
  if (doors.token_socket.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(ListenOnPath(doors.token_socket, Door::kTokensOnly));
  spdlog::info("taking only tokens on unix:{}", doors.token_socket.string());
  return absl::OkStatus();
}

absl::Status RpcServer::ListenOnPath(const std::filesystem::path& path, Door door) {
  ASSIGN_OR_RETURN(
      listeners_.emplace_back(),
      SocketListener::OnPath(path, SOCK_STREAM, std::bind_front(&RpcServer::HandOver, this, door)));
  absl::StatusOr<std::unique_ptr<SocketListener>> companion =
      SocketListener::OnPath(path.string() + kCompanionSuffix, SOCK_SEQPACKET,
                             std::bind_front(&Companions::Admit, &companions_));
  if (companion.ok()) {
    listeners_.push_back(*std::move(companion));
  } else {
    spdlog::warn("{}; clients will use streams, and no shared memory",
                 std::string(companion.status().message()));
  }
  return absl::OkStatus();
}

RpcServer::RpcServer(Broker broker, const Doors& doors, Gate::Rules rules)
    : broker_(std::move(broker)),
      peers_(broker_.clock, doors.connections),
      gate_(peers_, broker_.tokens, broker_.clock, std::move(rules), doors.insecure),
      job_sessions_(std::make_unique<JobSessions>(broker_.dispatcher, gate_)),
      local_jobs_(std::make_unique<LocalJobs>(broker_.dispatcher, gate_)),
      health_(std::make_unique<HealthService>()) {}

RpcServer::~RpcServer() { Stop(absl::ZeroDuration()); }

void RpcServer::SetServing(const std::string& name, bool serving) {
  health_->SetServing(name, serving);
}

bool RpcServer::Stop(absl::Duration grace) {
  listeners_.clear();
  if (server_ == nullptr) return true;
  if (!shutdown_.valid()) {
    health_->Dismiss();
    // These calls never finish by themselves. To cancel a stream would also end its tied lease.
    broker_.lessor.Dismiss();
    broker_.store.DismissFollowers();
    job_sessions_->Dismiss();
    local_jobs_->Dismiss();
    shutdown_ = std::async(std::launch::async, [this, deadline = absl::Now() + grace] {
      server_->Shutdown(absl::ToChronoTime(deadline));
    });
  }
  // gRPC also waits for each client to hang up, which an idle one is slow to do. So once no call
  // has been open for a moment, in which clients can read their last answers, they are cut off.
  constexpr std::chrono::milliseconds kMoment(100);
  const Instant limit = After(broker_.clock.Now(), grace + absl::Seconds(1));
  for (bool quiet = gate_.open_calls() == 0;
       shutdown_.wait_for(kMoment) != std::future_status::ready; quiet = gate_.open_calls() == 0) {
    if (broker_.clock.Now() >= limit) return false;
    if (quiet && gate_.open_calls() == 0) grpc_server_cancel_all_calls(server_->c_server());
  }
  return true;
}

void RpcServer::HandOver(Door door, UniqueFd connection) {
  absl::StatusOr<UniqueFd> admitted = peers_.Admit(std::move(connection), door);
  if (!admitted.ok()) {
    meters::Denied(admitted.status());
    return WarnSparingly(absl::StrCat("refused a connection: ", admitted.status().message()));
  }
  if (door != Door::kTcp) return grpc::AddInsecureChannelFromFd(server_.get(), admitted->Release());
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters accepted;
  accepted.fd = admitted->Release();
  tcp_acceptor_->HandleNewConnection(&accepted);
}

}  // namespace devbroker::server
