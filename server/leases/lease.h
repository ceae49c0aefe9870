#ifndef DEVBROKER_SERVER_LEASES_LEASE_H_
#define DEVBROKER_SERVER_LEASES_LEASE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "base/error.h"
#include "server/selection/part.h"
#include "server/store/lease_record.h"

namespace devbroker::server {

// Who is making a call, as the RPC layer has established.
struct Caller {
  std::string name;
  bool admin = false;
};

struct LeaseRequest {
  std::string owner;
  std::vector<Part> parts;  // At least one.
  absl::Duration ttl;
  std::string request_id;
  std::map<std::string, std::string> labels;
};

// Numbered like devbroker.v1.LeaseState.
enum class LeaseState : uint8_t { kActive = 1, kEnding, kEnded };

// A lease at one moment.
struct Lease {
  LeaseRecord record;
  LeaseState state = LeaseState::kActive;
  std::optional<absl::Time> expire_time;  // While it is active.
  bool simulated = false;
};

// "was released", "expired" and so on.
const char* PastTense(EndReason reason);

// The error for using a lease that has ended.
absl::Status EndedError(const std::string& lease_id, const LeaseEnd& end,
                        absl::string_view advice = "acquire a new lease");
// Whether `error` is the EndedError() of a lease that its owner has released.
bool IsRelease(const absl::Status& error);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_LEASE_H_
