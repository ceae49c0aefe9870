#ifndef DEVBROKER_CLIENT_KUBERNETES_CDI_SPECS_H_
#define DEVBROKER_CLIENT_KUBERNETES_CDI_SPECS_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "client/kubernetes/pod_leases.h"

namespace devbroker::kube {

// Files in the Container Device Interface's format, one for each lease, which tell the container
// runtime what to give a container. They have the lease's token, so only their owner can read them.
class CdiSpecs {
 public:
  explicit CdiSpecs(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // The name by which the kubelet asks the runtime for it.
  static std::string DeviceFor(const std::string& lease_id);

  bool Has(const std::string& lease_id) const;
  absl::Status Write(const std::string& lease_id, const Furnishings& given) const;
  // Removes the files of all other leases.
  void KeepOnly(const Names& lease_ids) const;

 private:
  std::filesystem::path PathOf(const std::string& lease_id) const;

  const std::filesystem::path folder_;
};

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_CDI_SPECS_H_
