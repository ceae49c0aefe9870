#include "server/store/decision_rows.h"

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

}  // namespace

absl::Status InsertDecision(Database& database, const Decision& decision, uint64_t keep) {
  RETURN_IF_ERROR(database.Run("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                               decision.id, decision.time, decision.owner, decision.purpose,
                               decision.request, decision.selected, decision.score,
                               decision.explanation, decision.lease_id));
  for (size_t position = 0; const Candidate& candidate : decision.candidates) {
    RETURN_IF_ERROR(database.Run("INSERT INTO candidates VALUES (?, ?, ?, ?, ?, ?)", decision.id,
                                 position++, candidate.device, candidate.score, candidate.reason,
                                 TermsAsJson(candidate.terms)));
  }
  if (decision.id <= keep) return absl::OkStatus();
  return database.Run("DELETE FROM decisions WHERE id <= ?", decision.id - keep);
}

absl::StatusOr<std::vector<Decision>> ReadDecisions(Database& database,
                                                    const DecisionQuery& query) {
  std::vector<Decision> decisions;
  RETURN_IF_ERROR(database.Query(
      [&](const Row& row) {
        decisions.push_back({
            .id = row.As<uint64_t>(0),
            .time = row.Time(1),
            .owner = row.Text(2),
            .purpose = row.As<Purpose>(3),
            .request = row.Text(4),
            .selected = row.Text(5),
            .score = row.As<int32_t>(6),
            .explanation = row.Text(7),
            .lease_id = row.Text(8),
        });
      },
      "SELECT id, time, owner, purpose, request, selected, score, explanation, lease_id "
      "FROM decisions WHERE id BETWEEN ?1 AND ?2 "
      "AND (?3 IS NULL OR time >= ?3) AND (?4 IS NULL OR time < ?4) "
      "AND (?5 IS NULL OR owner = ?5) AND (?6 IS NULL OR selected = ?6) "
      "AND (?7 IS NULL OR lease_id = ?7) AND (?8 IS NULL OR (selected = '') = ?8) "
      "ORDER BY id DESC LIMIT ?9",
      query.min_id, query.max_id, query.since, query.until, query.owner, query.selected,
      query.lease_id, query.refused, query.limit));
  for (Decision& decision : decisions) RETURN_IF_ERROR(ReadCandidates(database, decision));
  return decisions;
}

absl::StatusOr<int64_t> ReadLastDecisionId(Database& database) {
  return database.QueryInteger("SELECT max(id) FROM decisions");
}

}  // namespace devbroker::server
