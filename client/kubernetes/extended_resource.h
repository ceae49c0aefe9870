#ifndef DEVBROKER_CLIENT_KUBERNETES_EXTENDED_RESOURCE_H_
#define DEVBROKER_CLIENT_KUBERNETES_EXTENDED_RESOURCE_H_

#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "client/kubernetes/pod_leases.h"
#include "client/kubernetes/socket_server.h"
#include "kubelet/device_plugin.grpc.pb.h"

namespace devbroker::kube {

// Serves the slices of one type of device to the kubelet, as a resource such as devbroker/gpu.
class ExtendedResource final : v1beta1::DevicePlugin::Service {
 public:
  // `leases` must outlive it.
  ExtendedResource(std::string type, const Options& options, const PodLeases& leases);

  // Call it in each round, with the slices of every type. It registers if need be.
  absl::Status Offer(std::span<const Slice> slices);

 private:
  grpc::Status GetDevicePluginOptions(grpc::ServerContext* context, const v1beta1::Empty* request,
                                      v1beta1::DevicePluginOptions* response) override;
  grpc::Status ListAndWatch(grpc::ServerContext* context, const v1beta1::Empty* request,
                            grpc::ServerWriter<v1beta1::ListAndWatchResponse>* writer) override;
  grpc::Status GetPreferredAllocation(grpc::ServerContext* context,
                                      const v1beta1::PreferredAllocationRequest* request,
                                      v1beta1::PreferredAllocationResponse* response) override;
  grpc::Status Allocate(grpc::ServerContext* context, const v1beta1::AllocateRequest* request,
                        v1beta1::AllocateResponse* response) override;

  absl::Status Register();
  v1beta1::ListAndWatchResponse Listing() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Furnishings> Provide(const Names& slices);

  const std::string type_;
  const PodLeases& leases_;
  int rounds_until_registering_ = 0;
  Mutex allocating_;
  Mutex mutex_;
  Condition changed_;
  std::vector<Slice> slices_ ABSL_GUARDED_BY(mutex_);
  int watchers_ ABSL_GUARDED_BY(mutex_) = 0;
  SocketServer server_;
};

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_EXTENDED_RESOURCE_H_
