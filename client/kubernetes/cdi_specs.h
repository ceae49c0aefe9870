#ifndef DEVBROKER_CLIENT_KUBERNETES_CDI_SPECS_H_
#define DEVBROKER_CLIENT_KUBERNETES_CDI_SPECS_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "client/kubernetes/pod_leases.h"

namespace devbroker::kube {

// Files in the Container Device Interface's format, which tell the container
// runtime what to give a container. Each is named after its claim, since the kubelet remembers the
// name through a reboot, which ends the lease. They have the lease's token, so only their owner can
// read them.
class CdiSpecs {
 public:
  explicit CdiSpecs(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // The name by which the kubelet asks the runtime for it.
  static std::string DeviceFor(const std::string& claim_uid);

  // Whether the claim has a file, and that is for this lease.
  bool Has(const std::string& claim_uid, const std::string& lease_id) const;
  absl::Status Write(const std::string& claim_uid, const Furnishings& given) const;
  void Remove(const std::string& claim_uid) const;

 private:
  std::filesystem::path PathOf(const std::string& claim_uid) const;

  const std::filesystem::path folder_;
};

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_CDI_SPECS_H_
