// What callers ask of the lessor, and what they are told.

#ifndef DEVBROKER_SERVER_LEASES_LEASE_H_
#define DEVBROKER_SERVER_LEASES_LEASE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/error.h"
#include "server/leases/activity.h"
#include "server/programs/settings.h"
#include "server/selection/decision.h"
#include "server/selection/part.h"
#include "server/store/lease_record.h"

namespace devbroker::server {

inline constexpr size_t kMaxLabels = 64;

// Who is making a call, as the RPC layer has established.
struct Caller {
  std::string name;
  bool admin = false;
  std::string only_lease;  // If it is set, the caller can use no other lease, and no device.
};

struct LeaseRequest {
  std::string owner;
  std::vector<Part> parts;  // At least one.
  std::optional<absl::Duration> ttl;
  std::string request_id;
  std::map<std::string, std::string> labels;
  absl::Duration wait;  // How long it stays in line if it can't be served at once.
  int32_t priority = 0;
  bool preemptible = false;
  LeaseUse use = LeaseUse::kJobs;
};

// A request in line.
struct Waiter {
  uint32_t position = 0;  // From 1.
  std::string owner;
  int32_t priority = 0;
  absl::Time arrival;
  std::string request;
  std::string reason;  // What it is waiting for.
  std::map<std::string, std::string> labels;
};

// A process whose descendants run on a lease.
struct Occupant {
  std::string lease_id;
  uint32_t pid = 0;  // As the caller gave it; 0 if it is not on this machine.
};

struct PlaceInLine {
  uint32_t position = 0;  // From 1.
  Decision decision;      // Why the request can't be served yet. It is not stored, and has no id.
};

// Numbered like devbroker.v1.LeaseState.
enum class LeaseState : uint8_t { kActive = 1, kEnding, kEnded };

// A request to the holder to finish and release.
struct Notice {
  EndReason reason = EndReason::kPreempted;  // Or kDrained.
  std::string message;
  std::optional<absl::Time> deadline;
};

// A lease at one moment.
struct Lease {
  LeaseRecord record;
  LeaseState state = LeaseState::kActive;
  // These five are for an active lease.
  std::optional<absl::Time> expire_time;
  std::optional<absl::Time> lifetime_end_time;
  std::vector<Notice> notices;
  std::optional<absl::Time> last_use_time;
  std::shared_ptr<const ProgramSettings> program;  // Null if no program may run on it.
  bool simulated = false;
  bool restored = false;  // It was granted before the daemon last started.
  std::shared_ptr<Activity> activity;
};

struct LeaseFilter {
  std::optional<std::string> owner;
  bool include_ending = false;
};

struct LeaseEvent {
  // Numbered like devbroker.v1.LeaseEvent.Kind.
  enum class Kind : uint8_t {
    kCurrent = 1,
    kPreempting,
    kDraining,
    kDeviceFault,
    kEnded,
    kReprieved,
    kDeviceRecovered,
  };

  Kind kind = Kind::kCurrent;
  Lease lease;
  std::string message;
  std::optional<absl::Time> deadline;
};

// The leases that have units of a device, or of one that contends with it. Ending ones count.
struct Holders {
  std::vector<Lease> oldest;  // Up to 1,000.
  size_t count = 0;
};

struct LabelChange {
  std::map<std::string, std::string> set;
  std::vector<std::string> remove;  // Applied first.
};

// What a job with no lease wants.
struct LoanRequest {
  std::string owner;
  Selector selector;
  uint64_t memory = 0;
  // The device of the job's previous loan. Getting it again is no new decision.
  const Device* previous = nullptr;
};

// All of a device that is not leased, lent to one job while it computes.
struct Loan {
  const Device* device = nullptr;
  Resources resources;
  uint64_t decision_id = 0;  // 0 if it is the previous device.
  uint64_t ticket = 0;
};

// NOT_ALLOWED unless the lease is the caller's own, or the caller an admin.
absl::Status CheckOwner(const Caller& caller, const LeaseRecord& lease);
// NOT_ALLOWED if the caller is kept to one lease.
absl::Status CheckUnbound(const Caller& caller);

// "was released", "expired" and so on.
const char* PastTense(EndReason reason);
// "released", "lifetime_reached" and so on.
const char* WordFor(EndReason reason);

// The error for using a lease that has ended.
absl::Status EndedError(const std::string& lease_id, const LeaseEnd& end,
                        absl::string_view advice = "acquire a new lease");
// Whether `error` is the EndedError() of a lease that its owner has released.
bool IsRelease(const absl::Status& error);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_LEASE_H_
