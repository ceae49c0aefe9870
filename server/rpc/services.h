// The gRPC services of devbroker.v1. Each handler takes its call through the gate first.

#ifndef DEVBROKER_SERVER_RPC_SERVICES_H_
#define DEVBROKER_SERVER_RPC_SERVICES_H_

#include <memory>
#include <utility>

#include "server/rpc/broker.h"
#include "server/rpc/gate.h"

namespace grpc {
class Service;
}

namespace devbroker::server {

class Companions;
class JobSessions;
class LocalJobs;

std::unique_ptr<grpc::Service> MakeVersionService(Broker broker, Gate& gate);
std::unique_ptr<grpc::Service> MakeIdentityService(Broker broker, Gate& gate);
std::unique_ptr<grpc::Service> MakeTokenService(Broker broker, Gate& gate);
std::unique_ptr<grpc::Service> MakeDeviceService(Broker broker, Gate& gate);
std::unique_ptr<grpc::Service> MakeDecisionService(Broker broker, Gate& gate);
std::unique_ptr<grpc::Service> MakeLeaseService(Broker broker, Gate& gate);
std::unique_ptr<grpc::Service> MakeUsageService(Broker broker, Gate& gate);
std::unique_ptr<grpc::Service> MakeAdminService(Broker broker, Gate& gate);
std::unique_ptr<grpc::Service> MakeBufferService(Broker broker, Gate& gate);
std::unique_ptr<grpc::Service> MakeContextService(Broker broker, Gate& gate);
std::unique_ptr<grpc::Service> MakeJobService(Broker broker, Gate& gate, JobSessions& sessions);
std::unique_ptr<grpc::Service> MakeCompanionService(Broker broker, Gate& gate,
                                                    Companions& companions, LocalJobs& local_jobs);

// The base of a service that implements the generated class `Generated`.
template <typename Generated>
class BrokerService : public Generated::CallbackService {
 public:
  BrokerService(Broker broker, Gate& gate) : broker_(std::move(broker)), gate_(gate) {}

 protected:
  const Broker& broker() const { return broker_; }
  Gate& gate() const { return gate_; }

 private:
  const Broker broker_;
  Gate& gate_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_SERVICES_H_
