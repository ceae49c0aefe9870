#ifndef DEVBROKER_CLIENT_KUBERNETES_DEVICE_PLUGIN_H_
#define DEVBROKER_CLIENT_KUBERNETES_DEVICE_PLUGIN_H_

#include <memory>

#include "client/kubernetes/plugin.h"

namespace devbroker::kube {

// A device plugin, which makes one lease of each container's slices. `options` must outlive it.
std::unique_ptr<Plugin> MakeDevicePlugin(const Options& options, PodLeases leases);

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_DEVICE_PLUGIN_H_
