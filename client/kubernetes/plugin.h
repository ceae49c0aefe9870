#ifndef DEVBROKER_CLIENT_KUBERNETES_PLUGIN_H_
#define DEVBROKER_CLIENT_KUBERNETES_PLUGIN_H_

#include <span>

#include "absl/status/status.h"
#include "client/kubernetes/pod_leases.h"

namespace devbroker::kube {

// One way of offering slices to Kubernetes. It answers the kubelet on threads of its own, and the
// rest is done in rounds, on one thread. It keeps nothing that a restart would lose.
class Plugin {
 public:
  virtual ~Plugin() = default;

  // Sees to it that the kubelet knows the plugin, and that Kubernetes offers these slices.
  virtual absl::Status Offer(std::span<const Slice> slices) = 0;
  // Labels these leases with their pods, and releases those whose pods have gone.
  virtual absl::Status Tidy(std::span<const v1::Lease> leases) = 0;
};

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_PLUGIN_H_
