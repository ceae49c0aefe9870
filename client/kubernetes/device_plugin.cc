#include "client/kubernetes/device_plugin.h"

#include <chrono>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/kubernetes/extended_resource.h"
#include "kubelet/pod_resources.grpc.pb.h"

namespace devbroker::kube {
namespace {

constexpr const char* kContainerLabel = "kubernetes.container";
constexpr std::chrono::seconds kKubeletPatience(10);

// For how many rounds in a row the kubelet must list no container with a lease's slices. It lists
// no init container, so a lease that has never had a pod gets longer.
constexpr int kRoundsAfterItsPod = 5;
constexpr int kRoundsWithNoPod = 600;

struct Tenants {
  std::map<std::string, Labels> by_slice;  // Of the container that has it.
  // With no pod at all, the kubelet may have restarted, and not yet heard from the API server.
  bool any_pod = false;
};

class DevicePlugin final : public Plugin {
 public:
  DevicePlugin(const Options& options, PodLeases leases)
      : options_(options), leases_(std::move(leases)) {}

  absl::Status Offer(std::span<const Slice> slices) override {
    for (const Slice& slice : slices) {
      const std::string type = TypeOf(*slice.device);
      resources_.try_emplace(type, type, options_, leases_);
    }
    absl::Status status;
    for (auto& [type, resource] : resources_) status.Update(resource.Offer(slices));
    return status;
  }

  // The leases were listed before the kubelet is asked, so it knows of them all.
  absl::Status Tidy(std::span<const v1::Lease> leases) override {
    std::map<std::string, int> earlier = std::exchange(rounds_unlisted_, {});
    ASSIGN_OR_RETURN(const Tenants tenants, ListTenants());
    absl::Status status;
    for (const v1::Lease& lease : leases) {
      const Names slices = SlicesOf(lease);
      const auto tenant = tenants.by_slice.find(slices.empty() ? "" : *slices.begin());
      if (tenant != tenants.by_slice.end()) {
        status.Update(leases_.Label(lease, tenant->second));
        continue;
      }
      const int rounds = rounds_unlisted_[lease.id()] = earlier[lease.id()] + 1;
      const bool sure = tenants.any_pod && !LabelOf(lease, kPodLabel).empty();
      if (rounds >= (sure ? kRoundsAfterItsPod : kRoundsWithNoPod)) {
        status.Update(leases_.Release(lease, "no container has its slices"));
      }
    }
    return status;
  }

 private:
  absl::StatusOr<Tenants> ListTenants() const {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kKubeletPatience);
    ::v1::ListPodResourcesResponse listing;
    const grpc::Status status =
        ::v1::PodResourcesLister::NewStub(
            ConnectToKubelet(options_.kubelet_dir / "pod-resources/kubelet.sock"))
            ->List(&context, {}, &listing);
    if (!status.ok())
      return absl::UnavailableError("can't list the kubelet's pods: " + status.error_message());

    Tenants tenants{.any_pod = !listing.pods().empty()};
    bool complete = options_.pod.empty();
    for (const auto& pod : listing.pods()) {
      const std::string name = absl::StrCat(pod.pod_namespace(), "/", pod.name());
      complete |= name == options_.pod;
      for (const auto& container : pod.containers()) {
        for (const auto& devices : container.devices()) {
          if (!absl::StartsWith(devices.resource_name(), absl::StrCat(kDriverName, "/"))) continue;
          for (const std::string& id : devices.ids()) {
            tenants.by_slice[id] = {{kPodLabel, name}, {kContainerLabel, container.name()}};
          }
        }
      }
    }
    if (complete) return tenants;
    // A kubelet that has restarted lists no pod until it has heard from the API server.
    return absl::UnavailableError(absl::StrCat("the kubelet does not list the plugin's own pod, ",
                                               Quote(options_.pod), ", so no lease is released"));
  }

  const Options& options_;
  const PodLeases leases_;
  std::map<std::string, int> rounds_unlisted_;         // By lease.
  std::map<std::string, ExtendedResource> resources_;  // By type.
};

}  // namespace

std::unique_ptr<Plugin> MakeDevicePlugin(const Options& options, PodLeases leases) {
  return std::make_unique<DevicePlugin>(options, std::move(leases));
}

}  // namespace devbroker::kube
