// Reads of the stored decisions. Each goes in steps of bounded work, so that commits can come
// between them.

#ifndef DEVBROKER_SERVER_STORE_DECISION_READS_H_
#define DEVBROKER_SERVER_STORE_DECISION_READS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "server/selection/decision.h"
#include "server/store/database.h"

namespace devbroker::server {

// About how much memory a decision takes, which is more than it takes as a message.
size_t BytesOf(const Decision& decision);

// Each field that is set narrows the result. Times count in whole microseconds, as stored ones do.
struct DecisionFilter {
  std::optional<absl::Time> since;
  std::optional<absl::Time> until;  // Exclusive.
  std::optional<std::string> owner;
  std::optional<std::string> selected;
  std::optional<std::string> lease_id;
  std::optional<bool> refused;
};

struct DecisionQuery {
  DecisionFilter filter;
  uint64_t min_id = 0;
  uint64_t max_id = INT64_MAX;
  uint32_t limit = 1;
  // The search also ends once BytesOf() what it has found reaches this.
  size_t enough_bytes = SIZE_MAX;
};

// Finds the decisions that a query asks for, newest first.
class DecisionSearch {
 public:
  explicit DecisionSearch(DecisionQuery query) : rest_(std::move(query)) {}

  // Returns whether the search has ended.
  absl::StatusOr<bool> Step(Database& database);
  std::vector<Decision> TakeFound() { return std::move(found_); }

 private:
  DecisionQuery rest_;  // Its `max_id` falls as the search goes on.
  std::vector<Decision> found_;
  size_t bytes_ = 0;
};

// Ids that have no stored decision, and never will.
struct Gap {
  uint64_t first_id = 0;
  uint64_t last_id = 0;
};

// What a follower is told of a run of ids.
struct Stretch {
  // In order of id. An id that is in none of these is a decision that the filter does not match.
  std::vector<std::variant<Decision, Gap>> items;
  uint64_t last_id = 0;  // Where the next stretch starts after.
};

// One step's worth of the ids above `after_id`, and at least one id. Every id up to `settled_id`,
// which is above `after_id`, must be either stored or lost for good, and no higher one stored.
absl::StatusOr<Stretch> ReadStretch(Database& database, const DecisionFilter& filter,
                                    uint64_t after_id, uint64_t settled_id);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_DECISION_READS_H_
