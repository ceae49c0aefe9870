#include "server/store/decision_rows.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/store/packed_candidates.h"

namespace devbroker::server {
namespace {

absl::StatusOr<std::vector<Decision>> Skim(Database& database, const char* sql, uint64_t id,
                                           size_t limit) {
  std::vector<Decision> decisions;
  RETURN_IF_ERROR(database.Query(
      [&](const Row& row) {
        decisions.push_back({.id = row.As<uint64_t>(0),
                             .time = row.Time(1),
                             .owner = row.Text(2),
                             .selected = row.Text(3),
                             .lease_id = row.Text(4)});
      },
      sql, std::min<uint64_t>(id, INT64_MAX), limit));
  return decisions;
}

}  // namespace

absl::Status InsertDecision(Database& database, const Decision& decision) {
  return database.Run("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS BLOB))",
                      decision.id, decision.time, decision.owner, decision.purpose,
                      decision.request, decision.selected, decision.score, decision.explanation,
                      decision.lease_id, PackCandidates(decision.candidates));
}

absl::Status DeleteOldestDecision(Database& database) {
  return database.Run("DELETE FROM decisions WHERE id = (SELECT min(id) FROM decisions)");
}

absl::StatusOr<Decision> ReadDecision(Database& database, uint64_t id) {
  Decision decision;
  std::optional<std::vector<Candidate>> candidates;
  RETURN_IF_ERROR(database.Query(
      [&](const Row& row) {
        decision = {
            .id = id,
            .time = row.Time(0),
            .owner = row.Text(1),
            .purpose = row.As<Purpose>(2),
            .request = row.Text(3),
            .selected = row.Text(4),
            .score = row.As<int32_t>(5),
            .explanation = row.Text(6),
            .lease_id = row.Text(7),
        };
        candidates = UnpackCandidates(row.Text(8));
      },
      "SELECT time, owner, purpose, request, selected, score, explanation, lease_id, candidates "
      "FROM decisions WHERE id = ?",
      id));
  if (candidates) {
    decision.candidates = *std::move(candidates);
  } else {
    // An error here would hide every decision beyond this one.
    absl::StrAppend(&decision.explanation, decision.explanation.empty() ? "" : "; ",
                    "its stored candidates are damaged");
  }
  return decision;
}

absl::StatusOr<std::vector<Decision>> SkimUp(Database& database, uint64_t id, size_t limit) {
  return Skim(database,
              "SELECT id, time, owner, selected, lease_id FROM decisions "
              "WHERE id >= ? ORDER BY id LIMIT ?",
              id, limit);
}

absl::StatusOr<std::vector<Decision>> SkimDown(Database& database, uint64_t id, size_t limit) {
  return Skim(database,
              "SELECT id, time, owner, selected, lease_id FROM decisions "
              "WHERE id <= ? ORDER BY id DESC LIMIT ?",
              id, limit);
}

absl::StatusOr<int64_t> CountDecisions(Database& database) {
  return database.QueryInteger("SELECT count(*) FROM decisions");
}

absl::StatusOr<int64_t> ReadDecisionCounter(Database& database) {
  // A database may have decisions and no such counter.
  return database.QueryInteger(
      "SELECT max(ifnull((SELECT max(id) FROM decisions), 0), "
      "ifnull((SELECT value FROM counters WHERE name = 'decision_id'), 0))");
}

absl::Status SetDecisionCounter(Database& database, uint64_t id) {
  return database.Run("REPLACE INTO counters VALUES ('decision_id', ?)", id);
}

}  // namespace devbroker::server
