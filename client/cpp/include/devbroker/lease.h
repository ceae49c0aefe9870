// A lease that lasts as long as its object.

#ifndef DEVBROKER_LEASE_H_
#define DEVBROKER_LEASE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "devbroker/v1/lease.pb.h"

namespace devbroker {

namespace internal {
class Connection;
class LeaseKeeper;
}  // namespace internal

// What is wanted from one device. By default, the whole of the best one.
struct Part {
  struct Fraction {
    uint32_t numerator = 1;
    uint32_t denominator = 1;
  };

  // "default", "gpu", "cpu", "accelerator", a filter string such as "cuda:gpu:1", or a device id.
  // If empty, the aspect selector; with no required aspect, that is the default one.
  std::string device;
  // The size: at most one of these three and `affinity`. A share rounds down to whole units.
  std::optional<uint32_t> units;
  std::optional<Fraction> share;
  std::vector<uint32_t> exact_units;
  // The memory budget. By default, the units' share of the device's leasable memory.
  std::optional<uint64_t> memory_bytes;
  // Lets the default selector take a lesser type of device when the best type is busy.
  bool fallback = false;
  // As the size: all the units of one NUMA node or cache.
  v1::AffinityDomain affinity = v1::AFFINITY_DOMAIN_UNSPECIFIED;
  // SYCL 2020 aspects, such as "fp64", that the device must have, and must lack.
  std::vector<std::string> required_aspects;
  std::vector<std::string> denied_aspects;
  // A device that fails a condition is rejected, and weights add to the others' scores.
  // custom_selector.h makes them.
  std::vector<v1::DeviceCondition> conditions;
  std::vector<v1::DeviceWeight> weights;
  // Breaks a tie between devices. Packs by default.
  v1::Placement placement = v1::PLACEMENT_UNSPECIFIED;
  // Rejects devices that enforce less.
  v1::Enforcement minimum_compute_isolation = v1::ENFORCEMENT_UNSPECIFIED;
  v1::Enforcement minimum_memory_isolation = v1::ENFORCEMENT_UNSPECIFIED;
  // Prefers a device and units on the NUMA node of the request's earlier part with this index.
  std::optional<uint32_t> near_part;
  // Rejects the devices that the request's earlier parts were given.
  bool distinct_device = false;
  // For admins: accepts a device that is cordoned, quarantined or Kubernetes's.
  bool allow_closed_device = false;
  // For admins: accepts the devices that belong to Kubernetes, and no others.
  bool for_kubernetes = false;
};

// For admins, as a TTL: the lease has none, no maximum lifetime and no idle timeout.
inline constexpr absl::Duration kNoTtl = absl::InfiniteDuration();

struct LeaseOptions {
  // How long the lease lasts without a renewal. At least a second.
  absl::Duration ttl = absl::Seconds(30);
  // The same owner's same request id returns the same lease. By default, a random one.
  std::string request_id;
  std::map<std::string, std::string> labels;
  // What will run on it, which decides what is enforced. By default, the broker's jobs.
  v1::LeaseUse use = v1::LEASE_USE_UNSPECIFIED;
  // How long to wait in line if the request can't be served now. At most 365 days, which an
  // infinite wait stands for. While any of it is left, a daemon that is away is waited for too.
  absl::Duration wait = absl::ZeroDuration();
  // Higher goes first in line, and can preempt if it waits.
  int32_t priority = 0;
  // The lease yields to requests of higher priority, after a notice and a grace time.
  bool preemptible = false;
  // The lease also ends as soon as this process dies or loses its connection to a running daemon.
  // It needs a TTL, which ends it if both die.
  bool tied = false;
  // Gives up the request, from any thread: the call releases what was granted meanwhile, and fails
  // with CANCELLED. That has the detail "request_id" if the daemon could not be asked. It has no
  // effect once the call has returned.
  std::stop_token stop;

  // Called on the caller's thread when the request's place in line changes, or what it waits for.
  // Position 0 means that the daemon is away, and the explanation has the cause.
  std::function<void(const v1::PlaceInLine& place)> on_waiting;

  // Each of the next two runs on a thread of the lease's own, and may begin before Acquire() has
  // returned. Release(), Detach() and the destructor wait for them, unless called by them.
  //
  // Called with each event that a LeaseWatch would give. Renewals go on while it runs.
  std::function<void(const v1::LeaseEvent& event)> on_event;
  // Called once, if the lease ends other than through this object.
  std::function<void(const absl::Status& why)> on_lost;
};

struct LabelChange {
  std::map<std::string, std::string> set;
  // Applied first. A key that the lease lacks is no error.
  std::vector<std::string> remove;
};

// Owns a lease, made by Client::Acquire(), and releases it on destruction. A thread renews it
// three times in each TTL, on a connection that carries no tensors, so that no transfer delays a
// renewal; and keeps trying for however long the daemon is away. It may outlive its Client. Its
// const methods are thread-safe.
class Lease {
 public:
  // Owns nothing, like a lease that was moved from.
  Lease();
  // For the library's own use.
  Lease(std::shared_ptr<const internal::Connection> connection, v1::Lease description,
        std::unique_ptr<internal::LeaseKeeper> keeper);
  Lease(Lease&& other) noexcept;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease();

  const std::string& id() const { return description_.id(); }
  uint64_t fencing_token() const { return description_.fencing_token(); }
  // The lease as it was granted. Client::GetLease() gives its present state.
  const v1::Lease& description() const { return description_; }

  // What renewals and events have shown, with no call to the daemon:
  //   OK           the last renewal is less than a TTL old;
  //   UNAVAILABLE  none has got through for a whole TTL, so the lease may have expired. Renewing
  //                goes on, and the status is OK again if a restarted daemon still has the lease;
  //   otherwise    the lease is lost, for this reason, or was released or detached.
  absl::Status status() const;

  // Ends the lease now, and reports what the destructor can't. Does nothing the second time.
  // Both wait, up to the retry timeout, for a daemon that is away.
  absl::Status Release();

  // Stops renewing and gives up ownership. The lease lasts until its TTL runs out, unless someone
  // renews or releases it by the id that this returns. A tied lease ends.
  std::string Detach();

 private:
  std::shared_ptr<const internal::Connection> connection_;
  v1::Lease description_;
  std::unique_ptr<internal::LeaseKeeper> keeper_;
};

}  // namespace devbroker

#endif  // DEVBROKER_LEASE_H_
