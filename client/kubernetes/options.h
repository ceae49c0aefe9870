#ifndef DEVBROKER_CLIENT_KUBERNETES_OPTIONS_H_
#define DEVBROKER_CLIENT_KUBERNETES_OPTIONS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/kubernetes/slices.h"

namespace devbroker::kube {

// The name of the DRA driver, and the domain of the extended resources and of the CDI devices.
inline constexpr const char* kDriverName = "devbroker";

struct Mount {
  std::string host_path;
  std::string container_path;
  bool read_only = true;
};

// devbroker-kube's flags. Its --help explains them.
struct Options {
  std::string mode = "dra";
  std::string server;
  SliceCounts slices;
  std::filesystem::path token_socket = "/run/devbroker/tokens/devbroker.sock";
  std::vector<Mount> mounts;
  std::string node;
  std::string pod;
  std::filesystem::path kubelet_dir = "/var/lib/kubelet";
  std::filesystem::path cdi_dir = "/var/run/cdi";
  std::string api_server;
  std::filesystem::path service_account = "/var/run/secrets/kubernetes.io/serviceaccount";
  std::filesystem::path status_dir;
  // Every other period of the plugin is a number of these.
  absl::Duration interval = absl::Seconds(1);
};

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_OPTIONS_H_
