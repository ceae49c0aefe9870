#include "server/rpc/health_service.h"

#include <utility>

#include "base/deferred.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "server/rpc/update_stream.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxWatchers = 1024;
constexpr size_t kMaxWatchersPerConnection = 64;
// gRPC keeps a request for as long as its call is open.
constexpr size_t kMaxRequestBytes = 1024;

absl::Status Stopping() { return Error(reason::kShuttingDown, "the daemon is stopping"); }

}  // namespace

class HealthService::Watcher final : public UpdateStream<Response> {
 public:
  Watcher(HealthService& service, std::string peer, const Request& request)
      : service_(service), peer_(std::move(peer)), request_(request) {}

 private:
  absl::Status Begin() override {
    if (request_.ByteSizeLong() > kMaxRequestBytes) {
      return Error(reason::kBadRequest, "the request is over ", kMaxRequestBytes, " bytes");
    }
    ASSIGN_OR_RETURN(seat_, service_.seats_.Take(peer_));
    {
      const MutexLock lock(service_.mutex_);
      if (service_.dismissed_) return Stopping();
      service_.watchers_[this] = Listener<bool>([this](bool dismissed) {
        if (dismissed) Conclude(Stopping());
      });
    }
    Send();
    return absl::OkStatus();
  }

  bool TakeNext(Response& response) override {
    response.set_status(service_.StatusOf(request_.service()));
    return std::exchange(sent_, response.status()) != response.status();
  }

  void Withdraw() override {
    seat_ = nullptr;
    const MutexLock lock(service_.mutex_);
    service_.watchers_.erase(this);
  }

  HealthService& service_;
  const std::string peer_;
  const Request& request_;
  Seats::Seat seat_;
  Response::ServingStatus sent_ = Response::UNKNOWN;
};

HealthService::HealthService()
    : seats_("watchers of health", kMaxWatchers, kMaxWatchersPerConnection) {}

void HealthService::SetServing(const std::string& name, bool serving) {
  {
    const MutexLock lock(mutex_);
    serving_[name] = serving;
  }
  TellWatchers();
}

void HealthService::Dismiss() {
  {
    const MutexLock lock(mutex_);
    dismissed_ = true;
  }
  TellWatchers();
}

grpc::ServerUnaryReactor* HealthService::Check(grpc::CallbackServerContext* context,
                                               const Request* request, Response* response) {
  response->set_status(StatusOf(request->service()));
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  reactor->Finish(response->status() == Response::SERVICE_UNKNOWN
                      ? grpc::Status(grpc::NOT_FOUND, "no service or device has that name")
                      : grpc::Status::OK);
  return reactor;
}

grpc::ServerWriteReactor<HealthService::Response>* HealthService::Watch(
    grpc::CallbackServerContext* context, const Request* request) {
  return Watcher::Start<Watcher>(*this, context->peer(), *request);
}

HealthService::Response::ServingStatus HealthService::StatusOf(const std::string& name) {
  const MutexLock lock(mutex_);
  const auto found = serving_.find(name);
  if (found == serving_.end()) return Response::SERVICE_UNKNOWN;
  return found->second && !dismissed_ ? Response::SERVING : Response::NOT_SERVING;
}

void HealthService::TellWatchers() {
  Deferred after;
  const MutexLock lock(mutex_);
  for (const auto& [watcher, tell] : watchers_) after.Call(tell, dismissed_);
}

}  // namespace devbroker::server
