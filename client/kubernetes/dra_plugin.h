#ifndef DEVBROKER_CLIENT_KUBERNETES_DRA_PLUGIN_H_
#define DEVBROKER_CLIENT_KUBERNETES_DRA_PLUGIN_H_

#include <memory>

#include "client/kubernetes/plugin.h"

namespace devbroker::kube {

// A driver for Dynamic Resource Allocation, which makes one lease of each claim.
std::unique_ptr<Plugin> MakeDraPlugin(const Options& options, PodLeases leases);

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_DRA_PLUGIN_H_
