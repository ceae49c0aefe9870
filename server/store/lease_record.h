#ifndef DEVBROKER_SERVER_STORE_LEASE_RECORD_H_
#define DEVBROKER_SERVER_STORE_LEASE_RECORD_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/inventory/inventory.h"
#include "server/selection/part.h"

namespace devbroker::server {

// Numbered like devbroker.v1.EndReason, and stored by number.
enum class EndReason : uint8_t { kReleased = 1, kExpired, kRevoked, kDeviceGone };

struct LeaseEnd {
  EndReason reason = EndReason::kReleased;
  absl::Time time;
};

struct PartitionRecord {
  std::string device;
  Resources resources;
  Isolation isolation;
  uint64_t decision_id = 0;
};

// What is stored of a lease. Its deadline is not, so that renewing never touches the disk.
struct LeaseRecord {
  std::string id;
  uint64_t fencing_token = 0;
  std::string owner;
  std::string request_id;
  absl::Duration ttl;
  absl::Time create_time;
  std::map<std::string, std::string> labels;
  std::vector<PartitionRecord> partitions;
  std::optional<LeaseEnd> end;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_LEASE_RECORD_H_
