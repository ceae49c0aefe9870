// `select` and `decisions`.

#include <unistd.h>

#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/decision_text.h"
#include "client/cli/exit_code.h"
#include "client/cli/interruption.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

absl::StatusOr<std::vector<v1::Decision>> Select(const Client& client, const Arguments& arguments) {
  if (!arguments.lease_id) return client.SelectParts(PartsOf(arguments));
  if (const Part& part = arguments.part; part.units || part.share ||
                                         part.affinity != v1::AFFINITY_DOMAIN_UNSPECIFIED ||
                                         part.memory_bytes) {
    return Error(reason::kBadRequest, "--lease selects among whole devices, so it takes no size");
  }
  ASSIGN_OR_RETURN(v1::Decision decision,
                   client.SelectInContext(arguments.part, Target::OnLease(*arguments.lease_id)));
  return std::vector{std::move(decision)};
}

// "2 of 4", or nothing for a request of one part.
std::string PartName(size_t number, const Arguments& arguments) {
  const size_t parts = PartsOf(arguments).size();
  return parts == 1 ? "" : absl::StrCat(number, " of ", parts);
}

absl::Status List(const Client& client, const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(
      const v1::ListDecisionsResponse page,
      client.DecisionPage(arguments.filter, arguments.limit.value_or(kDefaultDecisions),
                          arguments.page_token));
  if (arguments.json) return console.Print(Json::Of(page).Text());
  if (page.decisions().empty()) return console.Print("No decisions.\n");
  if (arguments.verbose) {
    RETURN_IF_ERROR(console.Print(absl::StrJoin(
        page.decisions(), "\n",
        [](std::string* out, const v1::Decision& each) { *out += DecisionDetails(each); })));
  } else {
    Table table;
    table.Add(DecisionHeading());
    for (const v1::Decision& decision : page.decisions()) table.Add(DecisionRow(decision));
    RETURN_IF_ERROR(console.Print(table.Text()));
  }
  if (!page.next_page_token().empty()) {
    Console::Note(absl::StrCat("For older decisions, use --page-token ",
                               Printable(page.next_page_token()), "\n"));
  }
  return absl::OkStatus();
}

// Turns what a watch gives into output, piece by piece.
class UpdatePrinter {
 public:
  explicit UpdatePrinter(const Arguments& arguments) : arguments_(arguments) {
    table_.Add(DecisionHeading());
  }

  std::string Text(const v1::WatchDecisionsResponse& update) {
    if (arguments_.json) return JsonOf(update).Line();
    if (update.has_gap()) return GapLine(update.gap()) + (arguments_.verbose ? "\n" : "");
    if (arguments_.verbose) return DecisionDetails(update.decision()) + "\n";
    table_.Add(DecisionRow(update.decision()));
    return table_.Flush();
  }

 private:
  static Json JsonOf(const v1::WatchDecisionsResponse& update) {
    Json decisions = Json::Array();
    if (update.has_decision()) decisions.Add(Json::Of(update.decision()));
    Json object = Json::Object().Set("decisions", std::move(decisions));
    if (update.has_gap()) object.Set("gap", Json::Of(update.gap()));
    return object;
  }

  const Arguments& arguments_;
  Table table_;
};

// Where following starts: after --after, else after the last decision before --since, else now.
absl::StatusOr<std::optional<uint64_t>> StartOf(const Client& client, const Arguments& arguments) {
  if (arguments.after_id || !arguments.filter.has_since()) return arguments.after_id;
  v1::DecisionFilter earlier;
  *earlier.mutable_until() = arguments.filter.since();
  ASSIGN_OR_RETURN(const std::vector<v1::Decision> last, client.Decisions(earlier, 1));
  return std::optional<uint64_t>(last.empty() ? 0 : last.front().id());
}

std::string HowToResume(const DecisionWatch& watch) {
  return absl::StrCat("to resume, run the command again with --after ", watch.last_id());
}

absl::Status PrintUpdates(DecisionWatch& watch, const Arguments& arguments, Console& console) {
  UpdatePrinter printer(arguments);
  for (uint64_t printed = 0; !arguments.limit || printed < *arguments.limit;) {
    ASSIGN_OR_RETURN(const v1::WatchDecisionsResponse update, watch.Next());
    RETURN_IF_ERROR(console.Print(printer.Text(update)));
    if (update.has_decision()) ++printed;
  }
  return absl::OkStatus();
}

absl::Status Follow(const Client& client, const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const std::optional<uint64_t> after_id, StartOf(client, arguments));
  ASSIGN_OR_RETURN(DecisionWatch watch,
                   client.WatchDecisions(arguments.filter, {.after_id = after_id,
                                                            .resume_timeout = absl::Seconds(0)}));
  ASSIGN_OR_RETURN(const std::unique_ptr<Interruption> interruption,
                   Interruption::Catch(Interruption::Causes::kSignalsAndClosedOutput,
                                       [&watch](int) { watch.Stop(); }));
  console.Claim();  // An error's JSON would not be a line of decisions.
  if (isatty(STDERR_FILENO) != 0) {
    Console::Note(absl::StrCat("Following after decision ", watch.last_id(), "; Ctrl-C ends.\n"));
  }
  const absl::Status ended = PrintUpdates(watch, arguments, console);
  // The watch was stopped, or the reader has gone.
  if (ended.ok() || absl::IsCancelled(ended)) return absl::OkStatus();
  if (HasReason(ended, kWriteFailed)) return ended;
  return Error({ReasonOf(ended), ended.code()}, ended.message(), "; ", HowToResume(watch));
}

}  // namespace

absl::Status RunSelect(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const std::vector<v1::Decision> decisions, Select(client, arguments));
  const v1::Decision& last = decisions.back();
  const bool refused = last.outcome() != v1::OUTCOME_SELECTED;
  if (arguments.json) {
    Json answer = Json::Of(refused ? last : decisions.front());
    RETURN_IF_ERROR(console.Print(answer.Set("decisions", Json::ArrayOf(decisions)).Text()));
  } else {
    std::vector<std::string> sections;
    sections.reserve(decisions.size());
    for (const v1::Decision& decision : decisions) {
      sections.push_back(DecisionDetails(decision, PartName(sections.size() + 1, arguments)));
    }
    RETURN_IF_ERROR(console.Print(absl::StrJoin(sections, "\n")));
  }
  if (!refused) return absl::OkStatus();
  const std::string part = PartName(decisions.size(), arguments);
  return Error(reason::kNoDevice, "no device was selected", part.empty() ? "" : " for part ", part,
               ". ", last.explanation());
}

absl::Status RunDecisions(const Arguments& arguments, Console& console) {
  const v1::DecisionFilter& filter = arguments.filter;
  if (filter.has_since() && filter.has_until() && ToTime(filter.since()) > ToTime(filter.until())) {
    return Error(reason::kBadRequest, "--since (", FormatTime(filter.since()),
                 ") is after --until (", FormatTime(filter.until()), ")");
  }
  if (arguments.follow && filter.has_until()) {
    return Error(reason::kBadRequest, "--follow has no end, so it does not go with --until");
  }
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  return arguments.follow ? Follow(client, arguments, console) : List(client, arguments, console);
}

}  // namespace devbroker::cli
