#ifndef DEVBROKER_CLIENT_KUBERNETES_POD_LEASES_H_
#define DEVBROKER_CLIENT_KUBERNETES_POD_LEASES_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/kubernetes/options.h"
#include "client/kubernetes/slices.h"
#include "devbroker/client.h"

namespace devbroker::kube {

inline constexpr const char* kPodLabel = "kubernetes.pod";  // "NAMESPACE/NAME"

// Empty if the lease has none.
std::string LabelOf(const v1::Lease& lease, const std::string& key);

// What a container is given.
struct Furnishings {
  std::map<std::string, std::string> environment;
  std::vector<std::string> device_nodes;
  std::vector<Mount> mounts;
};

// The plugin's leases, whose labels in the daemon are all of its state. Thread-safe.
class PodLeases {
 public:
  struct Survey {
    std::vector<Slice> slices;
    std::vector<v1::Lease> leases;  // The plugin's own active ones.
  };

  // While the daemon is away, each call tries again for `patience`. Fails unless the caller is an
  // admin. `options` must outlive the result.
  static absl::StatusOr<PodLeases> Connect(const Options& options, absl::Duration patience);

  absl::StatusOr<Survey> Look() const;

  // The lease has no TTL.
  absl::StatusOr<v1::Lease> Acquire(SliceRequest request, const Labels& labels) const;
  // Makes a token for the lease.
  absl::StatusOr<Furnishings> Furnish(const v1::Lease& lease) const;
  // For these two, it is no error if the lease has ended.
  absl::Status Label(const v1::Lease& lease, const Labels& labels) const;
  absl::Status Release(const v1::Lease& lease, absl::string_view why) const;

 private:
  PodLeases(const Options& options, Client client, std::string owner);

  const Options* options_;
  Client client_;
  std::string owner_;
};

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_POD_LEASES_H_
