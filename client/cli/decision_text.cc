#include "client/cli/decision_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/table.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

std::string ScoreText(int32_t score) { return score < 0 ? "" : absl::StrCat(score); }

std::string Why(const v1::Candidate& candidate) {
  std::string terms =
      absl::StrJoin(candidate.terms(), ", ", [](std::string* out, const v1::ScoreTerm& term) {
        absl::StrAppendFormat(out, "%s %+d", term.name(), term.points());
      });
  if (candidate.reason().empty()) return terms;
  return terms.empty() ? candidate.reason() : absl::StrCat(candidate.reason(), " (", terms, ")");
}

std::string CandidateTable(const v1::Decision& decision) {
  Table table;
  table.Add({"DEVICE", "VERDICT", "SCORE", "WHY"});
  for (const v1::Candidate& candidate : decision.candidates()) {
    const char* verdict = candidate.score() < 0 ? "rejected" : "eligible";
    if (candidate.device() == decision.selected()) verdict = "selected";
    table.Add({candidate.device(), verdict, ScoreText(candidate.score()), Why(candidate)});
  }
  return table.Text("  ");
}

}  // namespace

std::string DecisionDetails(const v1::Decision& decision, const std::string& part) {
  Table table;
  table.AddField("Part", part);
  table.AddField("Decision", absl::StrCat(decision.id()));
  table.AddField("Time", FormatTime(decision.time()));
  table.AddField("Owner", decision.owner());
  table.AddField("Purpose", Word(decision.purpose()));
  table.AddField("Request", decision.request());
  table.AddField("Outcome", Word(decision.outcome()));
  table.AddField("Device", decision.selected());
  table.AddField("Inventory", decision.simulated() ? "simulated" : "");
  table.AddField("Lease", decision.lease_id());
  table.AddField("Explanation", decision.explanation());
  if (decision.candidates().empty()) return table.Text();
  return absl::StrCat(table.Text(), "\n", CandidateTable(decision));
}

std::vector<std::string> DecisionHeading() {
  return {"ID", "TIME", "OWNER", "PURPOSE", "OUTCOME", "DEVICE", "SCORE", "REQUEST"};
}

std::vector<std::string> DecisionRow(const v1::Decision& decision) {
  return {absl::StrCat(decision.id()),
          FormatTime(decision.time()),
          decision.owner(),
          Word(decision.purpose()),
          absl::StrCat(Word(decision.outcome()), decision.simulated() ? ",simulated" : ""),
          decision.selected(),
          ScoreText(decision.score()),
          decision.request()};
}

std::string GapLine(const v1::WatchDecisionsResponse::Gap& gap) {
  if (gap.first_id() == gap.last_id()) {
    return absl::StrCat("A gap: the daemon does not have decision ", gap.first_id(), ".\n");
  }
  return absl::StrCat("A gap: the daemon does not have decisions ", gap.first_id(), " to ",
                      gap.last_id(), ".\n");
}

}  // namespace devbroker::cli
