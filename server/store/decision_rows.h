// Decisions, as rows of the state database.

#ifndef DEVBROKER_SERVER_STORE_DECISION_ROWS_H_
#define DEVBROKER_SERVER_STORE_DECISION_ROWS_H_

#include <cstdint>
#include <vector>

#include "server/selection/decision.h"
#include "server/store/database.h"

namespace devbroker::server {

absl::Status InsertDecision(Database& database, const Decision& decision);
absl::Status DeleteOldestDecision(Database& database);

// `id` must be stored.
absl::StatusOr<Decision> ReadDecision(Database& database, uint64_t id);

// Up to `limit` decisions, with only what a filter looks at: id, time, owner, selected device and
// lease. The first lists upwards from `id` and the second downwards, both starting at `id` itself.
absl::StatusOr<std::vector<Decision>> SkimUp(Database& database, uint64_t id, size_t limit);
absl::StatusOr<std::vector<Decision>> SkimDown(Database& database, uint64_t id, size_t limit);

absl::StatusOr<int64_t> CountDecisions(Database& database);

// The highest id that may have been given to a decision, whether or not that was stored.
absl::StatusOr<int64_t> ReadDecisionCounter(Database& database);
absl::Status SetDecisionCounter(Database& database, uint64_t id);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_DECISION_ROWS_H_
