#ifndef DEVBROKER_CLIENT_KUBERNETES_RESOURCE_POOL_H_
#define DEVBROKER_CLIENT_KUBERNETES_RESOURCE_POOL_H_

#include <span>
#include <string>
#include <vector>

#include "client/kubernetes/api_server.h"
#include "client/kubernetes/slices.h"

namespace devbroker::kube {

inline constexpr const char* kResourceApi = "/apis/resource.k8s.io/v1";

// This node's ResourceSlices in the API server. Not thread-safe.
class ResourcePool {
 public:
  ResourcePool(const ApiServer& api, std::string node);

  // Has the pool list the offered ones of `slices`. If that is what it last published, it asks the
  // API server only with `verify`.
  absl::Status Publish(std::span<const Slice> slices, bool verify);

 private:
  // `lists` has the devices of each ResourceSlice.
  absl::Status Replace(const Json& existing, const Json& lists, const std::string& digest) const;

  const ApiServer& api_;
  const std::string node_;
  std::string published_;  // A digest.
};

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_RESOURCE_POOL_H_
