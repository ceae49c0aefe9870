#include "devbroker/sub_device.h"

#include <atomic>
#include <utility>

#include "absl/algorithm/container.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/repeatable_call.h"

namespace devbroker {

// What the children of one split share. A root has one to itself.
struct SubDevice::Brood {
  std::shared_ptr<const internal::Connection> connection;
  std::string lease_id;
  // Null for a root.
  std::shared_ptr<const Node> parent;
  // Set by a failed deletion, so that each of many siblings does not wait for an absent daemon.
  std::atomic<bool> unreachable = false;
};

struct SubDevice::Node {
  Node(std::shared_ptr<Brood> its_brood, v1::SubDevice its_description)
      : brood(std::move(its_brood)), description(std::move(its_description)) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // Whatever makes the call fail, the daemon forgets the sub-device with its lease.
  ~Node() {
    if (brood->parent == nullptr || brood->unreachable) return;
    v1::DeleteSubDeviceRequest request;
    request.set_lease_id(brood->lease_id);
    request.set_partition(description.partition());
    request.set_sub_device_id(description.id());
    if (absl::IsUnavailable(brood->connection->Call(request).status())) brood->unreachable = true;
  }

  std::shared_ptr<Brood> brood;
  v1::SubDevice description;
};

SubDevice::SubDevice(std::shared_ptr<const internal::Connection> connection, std::string lease_id,
                     v1::SubDevice description) {
  auto brood = std::make_shared<Brood>();
  brood->connection = std::move(connection);
  brood->lease_id = std::move(lease_id);
  node_ = std::make_shared<const Node>(std::move(brood), std::move(description));
}

SubDevice::SubDevice(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

const std::string& SubDevice::lease_id() const { return node_->brood->lease_id; }

const v1::SubDevice& SubDevice::description() const { return node_->description; }

absl::StatusOr<SubDevice> SubDevice::Parent() const {
  if (node_->brood->parent != nullptr) return SubDevice(node_->brood->parent);
  return Error(reason::kBadRequest,
               "a partition is the root of its sub-devices, and has no parent");
}

bool SubDevice::CanSplit(v1::SplitMode mode) const {
  return absl::c_linear_search(description().splitting().modes(), mode);
}

bool SubDevice::CanSplit(v1::AffinityDomain domain) const {
  return absl::c_linear_search(description().splitting().affinity_domains(), domain);
}

absl::StatusOr<std::vector<SubDevice>> SubDevice::SplitEqually(
    uint32_t units, const RequestOptions& options) const {
  v1::SplitDeviceRequest request;
  request.set_equally(units);
  return Split(std::move(request), options);
}

absl::StatusOr<std::vector<SubDevice>> SubDevice::SplitByCounts(
    const std::vector<uint32_t>& counts, const RequestOptions& options) const {
  v1::SplitDeviceRequest request;
  request.mutable_by_counts()->mutable_counts()->Add(counts.begin(), counts.end());
  return Split(std::move(request), options);
}

absl::StatusOr<std::vector<SubDevice>> SubDevice::SplitByAffinity(
    v1::AffinityDomain domain, const RequestOptions& options) const {
  v1::SplitDeviceRequest request;
  request.set_by_affinity_domain(domain);
  return Split(std::move(request), options);
}

bool SubDevice::operator==(const SubDevice& other) const {
  return id() == other.id() && partition() == other.partition() && lease_id() == other.lease_id();
}

absl::StatusOr<std::vector<SubDevice>> SubDevice::Split(v1::SplitDeviceRequest request,
                                                        const RequestOptions& options) const {
  request.set_lease_id(lease_id());
  request.set_partition(partition());
  request.set_sub_device_id(id());
  const auto brood = std::make_shared<Brood>();
  brood->connection = node_->brood->connection;
  brood->lease_id = lease_id();
  brood->parent = node_;
  ASSIGN_OR_RETURN(v1::SplitDeviceResponse response,
                   internal::RepeatableCall(*brood->connection, request, options.request_id));
  std::vector<SubDevice> children;
  for (v1::SubDevice& child : *response.mutable_sub_devices()) {
    children.push_back(SubDevice(std::make_shared<const Node>(brood, std::move(child))));
  }
  return children;
}

}  // namespace devbroker
