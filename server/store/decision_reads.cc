#include "server/store/decision_reads.h"

#include "server/store/decision_rows.h"

namespace devbroker::server {
namespace {

// A step ends when it has looked at this many decisions, or has read this much of those that match.
constexpr size_t kStepRows = 256;
constexpr size_t kStepBytes = size_t{128} << 10;

bool Matches(const DecisionFilter& filter, const Decision& decision) {
  const int64_t time = absl::ToUnixMicros(decision.time);
  return (!filter.since || time >= absl::ToUnixMicros(*filter.since)) &&
         (!filter.until || time < absl::ToUnixMicros(*filter.until)) &&
         (!filter.owner || decision.owner == *filter.owner) &&
         (!filter.selected || decision.selected == *filter.selected) &&
         (!filter.lease_id || decision.lease_id == *filter.lease_id) &&
         (!filter.refused || decision.selected.empty() == *filter.refused);
}

}  // namespace

size_t BytesOf(const Decision& decision) {
  size_t bytes = sizeof(Decision) + decision.owner.size() + decision.request.size() +
                 decision.selected.size() + decision.explanation.size() + decision.lease_id.size();
  for (const Candidate& candidate : decision.candidates) {
    bytes += sizeof(Candidate) + candidate.device.size() + candidate.reason.size();
    for (const ScoreTerm& term : candidate.terms) bytes += sizeof(ScoreTerm) + term.name.size();
  }
  return bytes;
}

absl::StatusOr<bool> DecisionSearch::Step(Database& database) {
  ASSIGN_OR_RETURN(const std::vector<Decision> rows, SkimDown(database, rest_.max_id, kStepRows));
  const size_t pause_at = bytes_ + kStepBytes;
  for (const Decision& row : rows) {
    if (row.id < rest_.min_id) return true;
    if (Matches(rest_.filter, row)) {
      ASSIGN_OR_RETURN(found_.emplace_back(), ReadDecision(database, row.id));
      bytes_ += BytesOf(found_.back());
    }
    if (row.id == rest_.min_id || found_.size() >= rest_.limit || bytes_ >= rest_.enough_bytes) {
      return true;
    }
    rest_.max_id = row.id - 1;
    if (bytes_ >= pause_at) return false;
  }
  return rows.size() < kStepRows;
}

absl::StatusOr<Stretch> ReadStretch(Database& database, const DecisionFilter& filter,
                                    uint64_t after_id, uint64_t settled_id) {
  ASSIGN_OR_RETURN(const std::vector<Decision> rows, SkimUp(database, after_id + 1, kStepRows));
  Stretch stretch{.last_id = after_id};
  const auto missing_through = [&stretch](uint64_t id) {
    if (id > stretch.last_id) stretch.items.emplace_back(Gap{stretch.last_id + 1, id});
    stretch.last_id = id;
  };
  size_t bytes = 0;
  for (const Decision& row : rows) {
    missing_through(row.id - 1);
    stretch.last_id = row.id;
    if (!Matches(filter, row)) continue;
    ASSIGN_OR_RETURN(Decision decision, ReadDecision(database, row.id));
    bytes += BytesOf(decision);
    stretch.items.emplace_back(std::move(decision));
    if (bytes >= kStepBytes) return stretch;
  }
  if (rows.size() < kStepRows) missing_through(settled_id);
  return stretch;
}

}  // namespace devbroker::server
