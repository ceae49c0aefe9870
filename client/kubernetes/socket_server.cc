#include "client/kubernetes/socket_server.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <system_error>
#include <utility>

#include "base/text.h"

namespace devbroker::kube {

SocketServer::SocketServer(std::filesystem::path path, grpc::Service& service)
    : path_(std::move(path)), service_(service) {}

bool SocketServer::serving() const {
  std::error_code ignored;
  return server_ != nullptr && std::filesystem::exists(path_, ignored);
}

absl::Status SocketServer::Serve() {
  if (serving()) return absl::OkStatus();
  Stop();
  std::error_code ignored;  // The listening then fails.
  std::filesystem::create_directories(path_.parent_path(), ignored);
  server_ = grpc::ServerBuilder()
                .AddListeningPort("unix:" + path_.string(), grpc::InsecureServerCredentials())
                .RegisterService(&service_)
                .BuildAndStart();
  if (server_ != nullptr) return absl::OkStatus();
  return absl::UnavailableError("can't listen on " + Quote(path_.string()) +
                                "; check --kubelet-dir, and that it can be written");
}

void SocketServer::Stop() {
  // The kubelet never hangs up by itself.
  constexpr std::chrono::milliseconds kGrace(200);
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + kGrace);
  server_.reset();
}

std::shared_ptr<grpc::Channel> ConnectToKubelet(const std::filesystem::path& socket) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  return grpc::CreateCustomChannel("unix:" + socket.string(), grpc::InsecureChannelCredentials(),
                                   arguments);
}

}  // namespace devbroker::kube
