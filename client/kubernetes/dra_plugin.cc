#include "client/kubernetes/dra_plugin.h"

#include <atomic>
#include <optional>
#include <utility>

#include "absl/strings/str_split.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/kubernetes/cdi_specs.h"
#include "client/kubernetes/resource_pool.h"
#include "client/kubernetes/socket_server.h"
#include "kubelet/dra.grpc.pb.h"
#include "kubelet/registration.grpc.pb.h"
#include "spdlog/spdlog.h"

namespace devbroker::kube {
namespace {

namespace dra = ::k8s::io::kubelet::pkg::apis::dra::v1;
namespace registration = ::pluginregistration;

constexpr const char* kClaimLabel = "kubernetes.claim";  // "NAMESPACE/NAME"
constexpr const char* kUidLabel = "kubernetes.claim_uid";

// These count rounds.
constexpr int kVerifyEvery = 30;
constexpr int kSweepEvery = 60;
// A kubelet that starts deletes its node's ResourceSlices, which it may get to only after it has
// registered the plugin.
constexpr int kWaryAfterRegistration = 10;

class Registrar final : public registration::Registration::Service {
 public:
  explicit Registrar(std::string endpoint) : endpoint_(std::move(endpoint)) {}

  bool registered() const { return registered_; }
  // Whether the kubelet has registered the plugin since the last call.
  bool TakeNews() { return news_.exchange(false); }

 private:
  grpc::Status GetInfo(grpc::ServerContext* /*context*/,
                       const registration::InfoRequest* /*request*/,
                       registration::PluginInfo* info) override {
    info->set_type("DRAPlugin");
    info->set_name(kDriverName);
    info->set_endpoint(endpoint_);
    info->add_supported_versions("v1.DRAPlugin");
    return grpc::Status::OK;
  }

  grpc::Status NotifyRegistrationStatus(
      grpc::ServerContext* /*context*/, const registration::RegistrationStatus* status,
      registration::RegistrationStatusResponse* /*response*/) override {
    news_ = registered_ = status->plugin_registered();
    if (registered_) {
      spdlog::info("the kubelet has registered the plugin");
    } else {
      spdlog::error("the kubelet has refused the plugin: {}", Printable(status->error()));
    }
    return grpc::Status::OK;
  }

  const std::string endpoint_;
  std::atomic<bool> registered_ = false;
  std::atomic<bool> news_ = false;
};

class DraPlugin final : public Plugin, dra::DRAPlugin::Service {
 public:
  DraPlugin(const Options& options, PodLeases leases)
      : node_(options.node),
        leases_(std::move(leases)),
        api_(options.api_server, options.service_account),
        pool_(api_, node_),
        specs_(options.cdi_dir),
        server_(options.kubelet_dir / "plugins" / kDriverName / "dra.sock", *this),
        registrar_(server_.path()),
        registrar_server_(
            options.kubelet_dir / "plugins_registry" / absl::StrCat(kDriverName, "-reg.sock"),
            registrar_) {}

  absl::Status Offer(std::span<const Slice> slices) override {
    RETURN_IF_ERROR(server_.Serve());
    RETURN_IF_ERROR(registrar_server_.Serve());
    rounds_registered_ = registrar_.TakeNews() ? 0 : rounds_registered_ + 1;
    if (!registrar_.registered()) {
      return absl::UnavailableError(
          "the kubelet has not registered the plugin; it needs Kubernetes 1.34 or later");
    }
    return pool_.Publish(slices, rounds_registered_ < kWaryAfterRegistration ||
                                     rounds_registered_ % kVerifyEvery == 0);
  }

  // The kubelet unprepares claims itself, unless it has lost its record of them. It gets the time
  // from one sweep to the next for that, since a claim can be deleted before its pod has stopped.
  absl::Status Tidy(std::span<const v1::Lease> leases) override {
    if (++rounds_ % kSweepEvery != 0) return absl::OkStatus();
    const Names suspects = std::exchange(orphans_, {});
    for (const v1::Lease& lease : leases) {
      const std::pair<std::string, std::string> name =
          absl::StrSplit(LabelOf(lease, kClaimLabel), '/');
      const absl::StatusOr<Json> claim =
          ReadClaim(name.first, name.second, LabelOf(lease, kUidLabel));
      if (!claim.ok() && !absl::IsNotFound(claim.status())) return claim.status();
      if (claim.ok() && !OwnResultsOf(*claim).empty()) continue;
      orphans_.insert(lease.id());
      if (suspects.contains(lease.id()))
        RETURN_IF_ERROR(Unprepare(LabelOf(lease, kUidLabel), "its claim has gone"));
    }
    return absl::OkStatus();
  }

 private:
  using Prepared = dra::NodePrepareResourcesResponse::Result;

  grpc::Status NodePrepareResources(grpc::ServerContext* /*context*/, const dra::Claims* request,
                                    dra::NodePrepareResourcesResponse* response) override {
    for (const dra::Claims::Claim& claim : request->claims()) {
      const absl::StatusOr<Prepared> prepared = Prepare(claim);
      Prepared& result = (*response->mutable_claims())[claim.uid()] = prepared.value_or(Prepared());
      result.set_error(Complaint("prepare", claim, prepared.status()));
    }
    return grpc::Status::OK;
  }

  grpc::Status NodeUnprepareResources(grpc::ServerContext* /*context*/, const dra::Claims* request,
                                      dra::NodeUnprepareResourcesResponse* response) override {
    for (const dra::Claims::Claim& claim : request->claims()) {
      const absl::Status status = Unprepare(claim.uid(), "its claim is unprepared");
      (*response->mutable_claims())[claim.uid()].set_error(Complaint("unprepare", claim, status));
    }
    return grpc::Status::OK;
  }

  static std::string Complaint(const char* verb, const dra::Claims::Claim& claim,
                               const absl::Status& status) {
    const std::string cause = Printable(status.message());
    if (!status.ok()) spdlog::warn("can't {} the claim {}: {}", verb, Quote(claim.name()), cause);
    return cause;
  }

  absl::StatusOr<Json> ReadClaim(const std::string& space, const std::string& name,
                                 const std::string& uid) const {
    ASSIGN_OR_RETURN(Json claim,
                     api_.Call("GET", absl::StrCat(kResourceApi, "/namespaces/", Escaped(space),
                                                   "/resourceclaims/", Escaped(name))));
    if (TextAt(claim, "/metadata/uid") == uid) return claim;
    return absl::NotFoundError("the claim has been replaced by another of its name");
  }

  std::vector<Json> OwnResultsOf(const Json& claim) const {
    std::vector<Json> own;
    for (const Json& result : At(claim, "/status/allocation/devices/results")) {
      if (TextAt(result, "/driver") == kDriverName && TextAt(result, "/pool") == node_)
        own.push_back(result);
    }
    return own;
  }

  absl::StatusOr<Prepared> Prepare(const dra::Claims::Claim& named) {
    ASSIGN_OR_RETURN(const Json claim,
                     ReadClaim(named.claim_namespace(), named.name(), named.uid()));
    Prepared prepared;
    Names slices;
    for (const Json& result : OwnResultsOf(claim)) {
      if (At(result, "/adminAccess") == true) {
        return absl::UnimplementedError(
            "devbroker has no adminAccess; use its metrics to watch the devices");
      }
      dra::NodePrepareResourcesResponse::Device& device = *prepared.add_devices();
      // Of "REQUEST/SUBREQUEST", a container names only the first part.
      const std::string request = TextAt(result, "/request");
      device.add_request_names(request.substr(0, request.find('/')));
      device.add_cdi_device_ids(CdiSpecs::DeviceFor(named.uid()));
      device.set_pool_name(node_);
      device.set_device_name(TextAt(result, "/device"));
      slices.insert(device.device_name());
    }
    if (slices.empty()) return absl::FailedPreconditionError("the claim has no slice of this node");

    Labels labels = {{kUidLabel, named.uid()},
                     {kClaimLabel, absl::StrCat(named.claim_namespace(), "/", named.name())}};
    if (const std::string pod = TextAt(claim, "/status/reservedFor/0/name"); !pod.empty()) {
      labels[kPodLabel] = absl::StrCat(named.claim_namespace(), "/", pod);
    }
    RETURN_IF_ERROR(Provide(slices, labels));
    return prepared;
  }

  // Sees to it that the claim has a lease with a spec, whatever an earlier try has left.
  absl::Status Provide(const Names& slices, const Labels& labels) {
    const std::string& uid = labels.at(kUidLabel);
    const MutexLock lock(mutex_);
    ASSIGN_OR_RETURN(const PodLeases::Survey survey, leases_.Look());
    std::optional<v1::Lease> lease;
    for (const v1::Lease& earlier : survey.leases) {
      if (LabelOf(earlier, kUidLabel) != uid) continue;
      if (SlicesOf(earlier) == slices) {
        lease = earlier;
        RETURN_IF_ERROR(leases_.Label(earlier, labels));
      } else {
        RETURN_IF_ERROR(leases_.Release(earlier, "its claim now has other slices"));
      }
    }
    if (!lease) {
      ASSIGN_OR_RETURN(SliceRequest request, RequestFor(slices, survey.slices));
      ASSIGN_OR_RETURN(lease, leases_.Acquire(std::move(request), labels));
    }
    if (specs_.Has(uid, lease->id())) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Furnishings given, leases_.Furnish(*lease));
    return specs_.Write(uid, given);
  }

  absl::Status Unprepare(const std::string& uid, const char* why) {
    const MutexLock lock(mutex_);
    ASSIGN_OR_RETURN(const PodLeases::Survey survey, leases_.Look());
    for (const v1::Lease& lease : survey.leases) {
      if (LabelOf(lease, kUidLabel) == uid) RETURN_IF_ERROR(leases_.Release(lease, why));
    }
    specs_.Remove(uid);
    return absl::OkStatus();
  }

  const std::string node_;
  const PodLeases leases_;
  const ApiServer api_;
  ResourcePool pool_;
  Mutex mutex_;  // For a change of the leases and their specs.
  const CdiSpecs specs_;
  uint64_t rounds_ = 0;
  uint64_t rounds_registered_ = 0;
  Names orphans_;  // The leases whose claims the last sweep did not find.
  SocketServer server_;
  Registrar registrar_;
  SocketServer registrar_server_;
};

}  // namespace

std::unique_ptr<Plugin> MakeDraPlugin(const Options& options, PodLeases leases) {
  return std::make_unique<DraPlugin>(options, std::move(leases));
}

}  // namespace devbroker::kube
