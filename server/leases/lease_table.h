#ifndef DEVBROKER_SERVER_LEASES_LEASE_TABLE_H_
#define DEVBROKER_SERVER_LEASES_LEASE_TABLE_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "base/callback.h"
#include "server/clock/clock.h"
#include "server/leases/lease.h"

namespace devbroker::server {

// The lessor's state for one lease.
struct LeaseEntry {
  enum class Phase : uint8_t {
    kGranting,  // It has its units, but is not on disk, and so nobody has been told of it.
    kActive,
    kEnding,
    kEnded,
  };

  struct Notice {
    EndReason reason = EndReason::kPreempted;
    std::string message;
    std::optional<Instant> deadline;
  };
  // A drain's notice has its device's id for a key.
  static constexpr const char* kPreemptionKey = "";

  LeaseRecord record;
  Phase phase = Phase::kGranting;
  // For each partition; null if the device is not in the inventory.
  std::vector<const Device*> devices;
  std::shared_ptr<const ProgramSettings> program;  // Follows from `devices`.
  bool restored = false;
  bool device_gone = false;         // It ends as soon as it is active.
  std::optional<Instant> deadline;  // Of its TTL.
  std::map<std::string, Notice> notices;
  std::shared_ptr<Activity> activity;  // Null until it is active.
  // What the labels will be once the changes on their way to the disk are there, and how many.
  std::map<std::string, std::string> coming_labels;
  size_t label_changes = 0;
  Clock::Timer timer;
  bool work_told_to_stop = false;
  // It ends when both of these are true, and it has no occupant.
  bool end_stored = false;
  bool work_stopped = false;
  // Those who wait for the grant, or for the end.
  std::vector<Callback<Lease>> waiters;
  // Those who wait only for the end to be stored, or to fail to be.
  std::vector<Done> awaiting_store;
};

// Finds leases by id, by request id and in order of age. Entries do not move. Not thread-safe.
class LeaseTable {
 public:
  explicit LeaseTable(size_t ended_to_keep) : ended_to_keep_(ended_to_keep) {}

  LeaseEntry& Add(LeaseRecord record);
  void Remove(LeaseEntry& entry);

  // Moves an entry among the ended ones. If that makes too many, removes the oldest of them and
  // returns its fencing token.
  std::optional<uint64_t> Retire(LeaseEntry& entry);

  // Null if there is none.
  LeaseEntry* Find(const std::string& id);
  LeaseEntry* FindRequest(const std::string& owner, const std::string& request_id);

  // The entries that are not retired, by fencing token.
  const std::map<uint64_t, LeaseEntry*>& live() const { return live_; }
  const std::map<uint64_t, LeaseEntry*>& LiveOf(const std::string& owner) const;
  // Those of them that are preemptible.
  const std::set<LeaseEntry*>& preemptible() const { return preemptible_; }

 private:
  void Unlist(LeaseEntry& entry);

  const size_t ended_to_keep_;
  absl::node_hash_map<std::string, LeaseEntry> by_id_;
  absl::flat_hash_map<std::pair<std::string, std::string>, LeaseEntry*> by_request_;
  std::map<uint64_t, LeaseEntry*> live_;
  std::map<std::string, std::map<uint64_t, LeaseEntry*>> live_by_owner_;  // None is empty.
  std::set<LeaseEntry*> preemptible_;
  std::deque<LeaseEntry*> ended_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_LEASE_TABLE_H_
