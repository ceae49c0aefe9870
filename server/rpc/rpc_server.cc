#include "server/rpc/rpc_server.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <array>
#include <list>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "server/rpc/services.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

struct ServiceKind {
  const char* name;
  std::unique_ptr<grpc::Service> (*make)(Broker, const Peers&);
};

constexpr std::array<ServiceKind, 8> kServices = {{
    {"devbroker.v1.VersionService", MakeVersionService},
    {"devbroker.v1.DeviceService", MakeDeviceService},
    {"devbroker.v1.DecisionService", MakeDecisionService},
    {"devbroker.v1.LeaseService", MakeLeaseService},
    {"devbroker.v1.AdminService", MakeAdminService},
    {"devbroker.v1.BufferService", MakeBufferService},
    {"devbroker.v1.ContextService", MakeContextService},
    {"devbroker.v1.JobService", MakeJobService},
}};

// Keeps every line of the daemon's output in the log's format.
void CaptureLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    spdlog::log(
        entry->severity == GPR_LOG_SEVERITY_ERROR ? spdlog::level::warn : spdlog::level::debug,
        "gRPC: {}", entry->message);
  });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& message) {
        spdlog::warn("Protobuf: {}", message);
      });
}

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(
    Broker broker, const std::vector<ListenAddress>& addresses) {
  CaptureLibraryLogs();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  auto rpc = std::make_unique<RpcServer>(broker.store);
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Two daemons must not share a port.
  for (const ServiceKind& kind : kServices) {
    builder.RegisterService(rpc->services_.emplace_back(kind.make(broker, rpc->peers_)).get());
  }
  std::list<std::pair<std::string, int>> ports;  // gRPC writes each real port here.
  std::vector<std::string> wanted;
  for (const ListenAddress& address : addresses) {
    if (const auto* tcp = std::get_if<TcpAddress>(&address)) {
      builder.AddListeningPort(wanted.emplace_back(absl::StrCat(tcp->host, ":", tcp->port)),
                               grpc::InsecureServerCredentials(),
                               &ports.emplace_back(tcp->host, 0).second);
    }
  }
  rpc->server_ = builder.BuildAndStart();
  if (rpc->server_ == nullptr) {
    return Error(reason::kBadRequest, "can't listen on ", absl::StrJoin(wanted, ", "),
                 ": the port is in use or not allowed, or the host is not this machine");
  }
  for (const ServiceKind& kind : kServices) {
    rpc->server_->GetHealthCheckService()->SetServingStatus(kind.name, true);
  }

  for (const auto& [host, port] : ports) spdlog::info("listening on {}:{}", host, port);
  for (const ListenAddress& address : addresses) {
    if (const auto* path = std::get_if<std::filesystem::path>(&address)) {
      ASSIGN_OR_RETURN(
          rpc->listeners_.emplace_back(),
          UnixListener::Start(*path, std::bind_front(&RpcServer::HandOver, rpc.get())));
      spdlog::info("listening on unix:{}", path->string());
    }
  }
  return rpc;
}

RpcServer::RpcServer(Store& store) : store_(store) {}

RpcServer::~RpcServer() { Stop(absl::ZeroDuration()); }

bool RpcServer::Stop(absl::Duration grace) {
  listeners_.clear();
  if (server_ == nullptr) return true;
  if (!shutdown_.valid()) {
    server_->GetHealthCheckService()->Shutdown();
    store_.DismissFollowers();  // Their calls never finish by themselves.
    shutdown_ = std::async(std::launch::async, [this, deadline = absl::Now() + grace] {
      server_->Shutdown(absl::ToChronoTime(deadline));
    });
  }
  const auto patience = absl::ToChronoMilliseconds(grace + absl::Seconds(1));
  if (shutdown_.wait_for(patience) != std::future_status::ready) return false;
  server_ = nullptr;
  return true;
}

void RpcServer::HandOver(UniqueFd connection) {
  absl::StatusOr<UniqueFd> admitted = peers_.Admit(std::move(connection));
  if (!admitted.ok()) return spdlog::warn("{}", std::string(admitted.status().message()));
  grpc::AddInsecureChannelFromFd(server_.get(), admitted->Release());
}

}  // namespace devbroker::server
