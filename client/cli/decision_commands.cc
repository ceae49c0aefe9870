// `select` and `decisions`.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

std::string ScoreText(int32_t score) { return score < 0 ? "" : absl::StrCat(score); }

std::string CandidateTable(const v1::Decision& decision) {
  Table table;
  table.Add({"DEVICE", "VERDICT", "SCORE", "WHY"});
  for (const v1::Candidate& candidate : decision.candidates()) {
    const char* verdict = candidate.score() < 0 ? "rejected" : "eligible";
    if (candidate.device() == decision.selected()) verdict = "selected";
    const std::string terms =
        absl::StrJoin(candidate.terms(), ", ", [](std::string* out, const v1::ScoreTerm& term) {
          absl::StrAppendFormat(out, "%s %+d", term.name(), term.points());
        });
    table.Add({candidate.device(), verdict, ScoreText(candidate.score()),
               candidate.reason().empty() ? terms : candidate.reason()});
  }
  return table.Text("  ");
}

std::string DecisionDetails(const v1::Decision& decision) {
  Table table;
  table.AddField("Decision", absl::StrCat(decision.id()));
  table.AddField("Time", FormatTime(decision.time()));
  table.AddField("Owner", decision.owner());
  table.AddField("Purpose", Word(decision.purpose()));
  table.AddField("Request", decision.request());
  table.AddField("Outcome", Word(decision.outcome()));
  table.AddField("Device", decision.selected());
  table.AddField("Lease", decision.lease_id());
  table.AddField("Explanation", decision.explanation());
  if (decision.candidates().empty()) return table.Text();
  return absl::StrCat(table.Text(), "\n", CandidateTable(decision));
}

std::string DecisionTable(const std::vector<v1::Decision>& decisions) {
  Table table;
  table.Add({"ID", "TIME", "OWNER", "PURPOSE", "OUTCOME", "DEVICE", "SCORE", "REQUEST"});
  for (const v1::Decision& decision : decisions) {
    table.Add({absl::StrCat(decision.id()), FormatTime(decision.time()), decision.owner(),
               Word(decision.purpose()), Word(decision.outcome()), decision.selected(),
               ScoreText(decision.score()), decision.request()});
  }
  return table.Text();
}

}  // namespace

absl::Status RunSelect(const Arguments& arguments, Console& console) {
  if (arguments.parts > 1) {
    return Error(reason::kNotSupported,
                 "select weighs one part at a time; leave out --count, or use 'lease acquire', "
                 "which grants all the parts or none");
  }
  ASSIGN_OR_RETURN(const Client client, Client::Connect(arguments.server));
  ASSIGN_OR_RETURN(const v1::Decision decision, client.Select(arguments.part));
  RETURN_IF_ERROR(
      console.Print(arguments.json ? Json::Of(decision).Text() : DecisionDetails(decision)));
  if (decision.outcome() == v1::OUTCOME_SELECTED) return absl::OkStatus();
  return Error(reason::kNoDevice, "no device can serve the request now");
}

absl::Status RunDecisions(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Client::Connect(arguments.server));
  ASSIGN_OR_RETURN(const std::vector<v1::Decision> decisions,
                   client.Decisions(arguments.filter, arguments.limit));
  if (arguments.json) {
    return console.Print(Json::Object().Set("decisions", Json::ArrayOf(decisions)).Text());
  }
  if (decisions.empty()) return console.Print("No decisions.\n");
  if (!arguments.verbose) return console.Print(DecisionTable(decisions));
  return console.Print(absl::StrJoin(
      decisions, "\n",
      [](std::string* out, const v1::Decision& decision) { *out += DecisionDetails(decision); }));
}

}  // namespace devbroker::cli
