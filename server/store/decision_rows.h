// Decisions, as rows of the state database.

#ifndef DEVBROKER_SERVER_STORE_DECISION_ROWS_H_
#define DEVBROKER_SERVER_STORE_DECISION_ROWS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/selection/decision.h"
#include "server/store/database.h"

namespace devbroker::server {

// Each field that is set narrows the result.
struct DecisionQuery {
  uint64_t min_id = 0;
  uint64_t max_id = INT64_MAX;
  std::optional<absl::Time> since;
  std::optional<absl::Time> until;  // Exclusive.
  std::optional<std::string> owner;
  std::optional<std::string> selected;
  std::optional<std::string> lease_id;
  std::optional<bool> refused;
  uint32_t limit = 1;
};

// Also deletes the decisions that are `keep` or more before this one.
absl::Status InsertDecision(Database& database, const Decision& decision, uint64_t keep);

// Newest first.
absl::StatusOr<std::vector<Decision>> ReadDecisions(Database& database, const DecisionQuery& query);
absl::StatusOr<int64_t> ReadLastDecisionId(Database& database);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_DECISION_ROWS_H_
