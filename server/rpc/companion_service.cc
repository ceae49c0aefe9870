#include <functional>
#include <optional>

#include "devbroker/v1/companion.grpc.pb.h"
#include "server/rpc/local_jobs.h"
#include "server/rpc/services.h"
#include "server/rpc/transfer_stream.h"

namespace devbroker::server {
namespace {

class CompanionService final : public BrokerService<v1::CompanionService> {
 public:
  CompanionService(Broker broker, Gate& gate, Companions& companions, LocalJobs& local_jobs)
      : BrokerService(std::move(broker), gate), companions_(companions), local_jobs_(local_jobs) {}

  TransferReactor* Transfer(CallContext* context) override {
    return StartTransfer(broker().dispatcher, pager_, gate().Admit(context, v1::TransferRequest()),
                         [this, user = gate().UserOf(*context)](const std::string& ticket) {
                           return companions_.Claim(ticket, user);
                         });
  }

  LocalJobsReactor* RunLocalJobs(CallContext* context,
                                 const v1::RunLocalJobsRequest* request) override {
    const absl::StatusOr<Visitor> caller = gate().Admit(context, *request);
    if (!caller.ok()) return local_jobs_.Start({}, caller.status());
    return local_jobs_.Start(*caller,
                             companions_.Claim(request->ticket(), gate().UserOf(*context)));
  }

 private:
  Companions& companions_;
  LocalJobs& local_jobs_;
  Worker pager_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeCompanionService(Broker broker, Gate& gate,
                                                    Companions& companions, LocalJobs& local_jobs) {
  return std::make_unique<CompanionService>(std::move(broker), gate, companions, local_jobs);
}

}  // namespace devbroker::server
