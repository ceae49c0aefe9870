#include "server/store/decision_rows.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

std::string TermsAsJson(const std::vector<ScoreTerm>& terms) {
  const auto append = [](std::string* out, const ScoreTerm& term) {
    absl::StrAppend(out, "[", JsonString(term.name), ",", term.points, "]");
  };
  return absl::StrCat("[", absl::StrJoin(terms, ",", append), "]");
}

absl::Status ReadCandidates(Database& database, Decision& decision) {
  return database.Query(
      [&](const Row& row) {
        // A candidate has a row for each of its terms, and one if it has none.
        if (row.Integer(0) == 0) {
          decision.candidates.push_back({row.Text(1), row.As<int32_t>(2), row.Text(3)});
        }
        if (!row.IsNull(4)) {
          decision.candidates.back().terms.push_back({row.Text(4), row.As<int32_t>(5)});
        }
      },
      "SELECT ifnull(term.key, 0), device, score, reason, term.value ->> 0, term.value ->> 1 "
      "FROM candidates LEFT JOIN json_each(terms) AS term "
      "WHERE decision = ? ORDER BY position, term.key",
      decision.id);
}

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
  RETURN_IF_ERROR(database.Run("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                               decision.id, decision.time, decision.owner, decision.purpose,
                               decision.request, decision.selected, decision.score,
                               decision.explanation, decision.lease_id));
  for (size_t position = 0; const Candidate& candidate : decision.candidates) {
    RETURN_IF_ERROR(database.Run("INSERT INTO candidates VALUES (?, ?, ?, ?, ?, ?)", decision.id,
                                 position++, candidate.device, candidate.score, candidate.reason,
                                 TermsAsJson(candidate.terms)));
  }
  return absl::OkStatus();
}

absl::Status DeleteOldestDecision(Database& database) {
  return database.Run("DELETE FROM decisions WHERE id = (SELECT min(id) FROM decisions)");
}

absl::StatusOr<Decision> ReadDecision(Database& database, uint64_t id) {
  Decision decision;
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
      },
      "SELECT time, owner, purpose, request, selected, score, explanation, lease_id "
      "FROM decisions WHERE id = ?",
      id));
  RETURN_IF_ERROR(ReadCandidates(database, decision));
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
