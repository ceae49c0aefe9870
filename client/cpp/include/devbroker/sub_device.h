// The parts that a holder divides a leased partition into.

#ifndef DEVBROKER_SUB_DEVICE_H_
#define DEVBROKER_SUB_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "devbroker/request_options.h"
#include "devbroker/v1/context.pb.h"

namespace devbroker {

namespace internal {
class Connection;
}  // namespace internal

// Some units of a leased partition, or as the root from Client::Root(), all of them. Copies are
// cheap and name the same sub-device, which lasts while a copy, a child or a Context has it, and
// no longer than its lease and the daemon. Thread-safe.
class SubDevice {
 public:
  // For the library's own use: a root.
  SubDevice(std::shared_ptr<const internal::Connection> connection, std::string lease_id,
            v1::SubDevice description);
  // A move is a copy, so that no SubDevice is ever empty.
  SubDevice(const SubDevice&) = default;
  SubDevice& operator=(const SubDevice&) = default;

  // Empty for the root.
  const std::string& id() const { return description().id(); }
  const std::string& lease_id() const;
  // An index into the lease's partitions.
  uint32_t partition() const { return description().partition(); }
  // Numbered as in the partition.
  absl::Span<const uint32_t> units() const { return description().units(); }
  const v1::SubDevice& description() const;

  bool is_root() const { return id().empty(); }
  // What this was split from. For the root, BAD_REQUEST.
  absl::StatusOr<SubDevice> Parent() const;

  // What it advertises. A single unit advertises nothing.
  bool CanSplit(v1::SplitMode mode) const;
  bool CanSplit(v1::AffinityDomain domain) const;
  uint32_t max_sub_devices() const { return description().splitting().max_sub_devices(); }

  // Each call makes new children and reserves nothing: this sub-device stays usable. What is not
  // advertised is FEATURE_NOT_SUPPORTED, and sizes that don't fit are BAD_SPLIT.

  // As many children of `units` units as fit. The remainder is unused.
  absl::StatusOr<std::vector<SubDevice>> SplitEqually(uint32_t units,
                                                      const RequestOptions& options = {}) const;
  // A child for each number of units, in order.
  absl::StatusOr<std::vector<SubDevice>> SplitByCounts(const std::vector<uint32_t>& counts,
                                                       const RequestOptions& options = {}) const;
  // A child for each group of units that share `domain`.
  absl::StatusOr<std::vector<SubDevice>> SplitByAffinity(v1::AffinityDomain domain,
                                                         const RequestOptions& options = {}) const;

  // The children of two calls differ, even if they have the same units.
  bool operator==(const SubDevice& other) const;

 private:
  struct Brood;
  struct Node;

  explicit SubDevice(std::shared_ptr<const Node> node);

  // `request` has only its mode.
  absl::StatusOr<std::vector<SubDevice>> Split(v1::SplitDeviceRequest request,
                                               const RequestOptions& options) const;

  std::shared_ptr<const Node> node_;
};

}  // namespace devbroker

#endif  // DEVBROKER_SUB_DEVICE_H_
