// Cuts devices into equal slices, and turns slices into the parts of a lease. Pure functions.

#ifndef DEVBROKER_CLIENT_KUBERNETES_SLICES_H_
#define DEVBROKER_CLIENT_KUBERNETES_SLICES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "devbroker/lease.h"
#include "devbroker/v1/device.pb.h"

namespace devbroker::kube {

using Names = std::set<std::string>;
using Labels = std::map<std::string, std::string>;

// How many slices each device has.
class SliceCounts {
 public:
  // Reads "N" for every device, or "TYPE=N" or "ID=N" for some.
  absl::Status Add(const std::string& text);
  // The most particular count, but no more than the device has units.
  uint32_t Of(const v1::Device& device) const;

 private:
  std::map<std::string, uint32_t> by_key_ = {{"", 4}};
};

struct Slice {
  // A DNS label, such as "gpu0-1of4". It has the count in it, so that it never comes to mean other
  // units.
  std::string name;
  std::shared_ptr<const v1::Device> device;
  uint32_t count = 0;  // Of the device's slices.
  std::vector<uint32_t> units;
  // Its device is open, and no lease has its units but under this very name.
  bool offered = false;
};

// "gpu", "accelerator" or "cpu".
std::string TypeOf(const v1::Device& device);

// The slices of the devices that belong to Kubernetes, in order. Units that several devices share
// go to the first. `others` are the leases that are not the plugin's own.
std::vector<Slice> CutSlices(const v1::ListDevicesResponse& inventory, const SliceCounts& counts,
                             std::span<const v1::Lease> own, std::span<const v1::Lease> others);

struct SliceRequest {
  std::vector<Part> parts;  // One for each device.
  Labels labels;            // SlicesOf() reads these.
  v1::LeaseUse use = v1::LEASE_USE_JOBS;
};
// Fails if one of `names` is not in `slices`.
absl::StatusOr<SliceRequest> RequestFor(const Names& names, std::span<const Slice> slices);
Names SlicesOf(const v1::Lease& lease);

// Chooses `count` slices, `required` among them, on as few devices as it can. Of the devices that
// have enough, it takes the fullest, which keeps whole ones free.
Names Pack(const Names& available, Names required, size_t count, std::span<const Slice> slices);

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_SLICES_H_
