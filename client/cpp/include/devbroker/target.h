#ifndef DEVBROKER_TARGET_H_
#define DEVBROKER_TARGET_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "devbroker/lease.h"

namespace devbroker {

// Where a job runs, where a buffer goes, or what Synchronize() waits for.
class Target {
 public:
  struct LeaseScope {
    std::string id;
    std::optional<uint32_t> partition;
    // Empty for the partition's default context, and for the partition itself.
    std::string context_id;
    std::string sub_device_id;
  };
  struct DeviceName {
    std::string selector;
  };
  struct DeviceIndex {
    int64_t index = 0;
  };
  using Scope = std::variant<std::monostate, LeaseScope, DeviceName, DeviceIndex>;

  // Names nothing, which means the first of these that there is: the queue of a job's input
  // buffer, the lease in DEVBROKER_LEASE, the client's current device, the default selector.
  Target() = default;

  // Jobs and buffers go to the lease's first partition. Synchronize() waits for all of them.
  Target(const Lease& lease)  // NOLINT(google-explicit-constructor): a lease is a target.
      : scope_(LeaseScope{lease.id(), std::nullopt}) {}
  static Target OnLease(std::string id) { return Target(LeaseScope{std::move(id), std::nullopt}); }

  // The queue of one of a lease's partitions, counted from 0.
  static Target OnQueue(std::string lease_id, uint32_t partition) {
    return Target(LeaseScope{std::move(lease_id), partition});
  }

  // The queue of a context's member, by ids, as for a context that another process has made.
  // Context::queues() gives the same.
  static Target OnQueue(std::string lease_id, uint32_t partition, std::string context_id,
                        std::string sub_device_id) {
    return Target(LeaseScope{std::move(lease_id), partition, std::move(context_id),
                             std::move(sub_device_id)});
  }

  // A selector or a device id. A job borrows the device's unleased units while it computes.
  static Target OnDevice(std::string selector) { return Target(DeviceName{std::move(selector)}); }

  // The same, by index into Client::Devices(). A bad index fails the call with BAD_SELECTOR.
  static Target OnDevice(int64_t index) { return Target(DeviceIndex{index}); }

  const Scope& scope() const { return scope_; }

 private:
  explicit Target(Scope scope) : scope_(std::move(scope)) {}

  Scope scope_;
};

}  // namespace devbroker

#endif  // DEVBROKER_TARGET_H_
