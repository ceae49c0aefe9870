// The gRPC side of a Connection.

#ifndef DEVBROKER_CLIENT_CPP_STUBS_H_
#define DEVBROKER_CLIENT_CPP_STUBS_H_

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/cpp/address.h"
#include "client/cpp/job_session.h"
#include "client/cpp/secrets.h"
#include "devbroker/connect_options.h"
#include "devbroker/v1/admin.grpc.pb.h"
#include "devbroker/v1/buffer.grpc.pb.h"
#include "devbroker/v1/companion.grpc.pb.h"
#include "devbroker/v1/context.grpc.pb.h"
#include "devbroker/v1/decision.grpc.pb.h"
#include "devbroker/v1/device.grpc.pb.h"
#include "devbroker/v1/job.grpc.pb.h"
#include "devbroker/v1/lease.grpc.pb.h"
#include "devbroker/v1/token.grpc.pb.h"
#include "devbroker/v1/usage.grpc.pb.h"
#include "devbroker/v1/version.grpc.pb.h"

namespace devbroker::internal {

// One socket to the daemon, opened at the first call and again after it is lost.
class Channel {
 public:
  Channel(const Address& address, const Secrets& secrets);

  const std::shared_ptr<grpc::Channel>& get() const { return channel_; }

  // Readies `context` for a call with no deadline. It gives a lost connection a moment, and at most
  // `timeout`, to come back.
  void PrepareStream(grpc::ClientContext& context, absl::Duration timeout) const;

  // The same, for a call that may take `timeout`.
  void Prepare(grpc::ClientContext& context, absl::Duration timeout) const;

  // The daemon's errors as they are, and gRPC's own in words that name the daemon.
  absl::Status Explain(const grpc::Status& status) const;

 private:
  std::string address_;
  std::string authorization_;
  std::shared_ptr<grpc::Channel> channel_;
};

struct Stubs {
  Stubs(const Address& address, const Secrets& secrets, ConnectOptions given)
      : options(std::move(given)),
        companion_path(address.companion),
        main(address, secrets),
        lease_channel(address, secrets) {}

  const ConnectOptions options;
  const std::string companion_path;
  const Channel main;
  const Channel lease_channel;
  v1::AdminService::Stub admin{main.get()};
  v1::BufferService::Stub buffers{main.get()};
  v1::CompanionService::Stub companion{main.get()};
  v1::ContextService::Stub contexts{main.get()};
  v1::DecisionService::Stub decisions{main.get()};
  v1::DeviceService::Stub devices{main.get()};
  v1::IdentityService::Stub identity{main.get()};
  v1::TokenService::Stub tokens{main.get()};
  v1::JobService::Stub jobs{main.get()};
  v1::UsageService::Stub usage{main.get()};
  v1::VersionService::Stub version{main.get()};
  v1::LeaseService::Stub leases{lease_channel.get()};
  JobSessions sessions{*this};
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_STUBS_H_
