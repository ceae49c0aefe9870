#include "client/cli/check_report.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "base/text.h"
#include "client/cli/table.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

// The value that every element has, if they agree.
std::optional<int32_t> ValueOf(const LayoutRun& run) {
  const bool differ =
      std::ranges::adjacent_find(run.values, std::not_equal_to()) != run.values.end();
  return run.values.empty() || differ ? std::nullopt : std::optional(run.values.front());
}

// "root", "child 0" or "child 1".
std::string MemberName(absl::Span<const v1::SubDevice> members, const std::string& id) {
  if (id.empty()) return "root";
  size_t child = 0;
  for (const v1::SubDevice& member : members) {
    if (member.id() == id) return absl::StrCat("child ", child);
    if (!member.id().empty()) ++child;
  }
  return id;
}

std::string CallTable(absl::Span<const v1::DriverCall> calls,
                      absl::Span<const v1::SubDevice> members) {
  Table table;
  table.Add({"CALL", "CONTEXT", "MEMBER", "SIZE", "DETAIL"});
  for (const v1::DriverCall& call : calls) {
    std::vector<std::string> details;
    if (!call.detail().empty()) details.push_back(call.detail());
    if (call.between_contexts()) details.emplace_back("a copy between contexts");
    if (call.repeats() > 1) details.push_back(absl::StrCat(call.repeats(), " times"));
    const bool in_default = call.context_id().empty() && call.call() != "partition";
    table.Add({call.call(), in_default ? "default" : call.context_id(),
               call.call() == "context" ? "" : MemberName(members, call.sub_device_id()),
               call.size_bytes() == 0 ? "" : FormatBytes(call.size_bytes()),
               absl::StrJoin(details, "; ")});
  }
  return table.Text("  ");
}

std::string LayoutText(const LayoutRun& run) {
  const std::string members =
      absl::StrJoin(run.members, ", ", [&](std::string* out, const v1::SubDevice& member) {
        absl::StrAppend(out, MemberName(run.members, member.id()),
                        member.units_size() == 1 ? " (unit " : " (units ",
                        FormatUnits(member.units()), ")");
      });
  return absl::StrCat("Layout ", NameOf(run.layout), ", on ", members, ":\n",
                      CallTable(run.calls, run.members));
}

std::string Introduction(const CheckReport& report) {
  const bool equally = report.halving == Halving::kEqually;
  const std::string device =
      absl::StrCat(Printable(report.device), ", with ", Plural(report.units, "unit"), ", ");
  if (report.split) {
    return absl::StrCat(device, "is split ", equally ? "equally" : "by affinity domain", ".\n");
  }
  return absl::StrCat(device, "can't be split", equally ? "" : " by any affinity domain",
                      ", so the whole device is checked.\n");
}

std::string Summary(const CheckReport& report) {
  Table table;
  table.Add({"LAYOUT", "CONTEXTS", "ALLOCATIONS", "COPIES", "VALUE", "RESULT"});
  for (const LayoutRun& run : report.layouts) {
    const CallCounts counts = CountCalls(run.calls);
    const std::optional<int32_t> value = ValueOf(run);
    table.Add({std::string(NameOf(run.layout)), absl::StrCat(counts.contexts),
               absl::StrCat(counts.allocations), absl::StrCat(counts.copies),
               value ? absl::StrCat(*value) : "mixed", ProblemsOf(run).empty() ? "ok" : "WRONG"});
  }
  return absl::StrCat(table.Text(), "\nnonzero found ", Plural(report.pattern.count, "element"),
                      ProblemsOf(report.pattern).empty() ? ": ok" : ": WRONG", ".\n",
                      Printable(report.device), ProblemsOf(report).empty() ? " passed" : " FAILED",
                      " the check.\n");
}

Json& SetFigures(Json& object, const LayoutRun& run) {
  const CallCounts counts = CountCalls(run.calls);
  const std::optional<int32_t> value = ValueOf(run);
  return object.Set("layout", Json::String(NameOf(run.layout)))
      .Set("contexts", Json::Number(counts.contexts))
      .Set("allocations", Json::Number(counts.allocations))
      .Set("copies", Json::Number(counts.copies))
      .Set("value", value ? Json::Number(*value) : Json())
      .Set("members", Json::ArrayOf(run.members))
      .Set("calls", Json::ArrayOf(run.calls));
}

}  // namespace

std::vector<std::string> ProblemsOf(const CheckReport& report) {
  std::vector<std::string> problems;
  const auto add = [&](const std::vector<std::string>& more) {
    problems.insert(problems.end(), more.begin(), more.end());
  };
  for (const LayoutRun& run : report.layouts) add(ProblemsOf(run));
  add(ProblemsOf(report.pattern));
  return problems;
}

std::string ReportText(const CheckReport& report) {
  std::vector<std::string> sections = {Introduction(report)};
  for (const LayoutRun& run : report.layouts) sections.push_back(LayoutText(run));
  sections.push_back("nonzero, on the whole device:\n" + CallTable(report.pattern.calls, {}));
  sections.push_back(Summary(report));
  return absl::StrJoin(sections, "\n");
}

Json ReportJson(const CheckReport& report) {
  Json problems = Json::Array();
  for (const std::string& problem : ProblemsOf(report)) problems.Add(Json::String(problem));
  Json layouts = Json::Array();
  for (const LayoutRun& run : report.layouts) {
    Json layout = Json::Object().Set("ok", Json::Bool(ProblemsOf(run).empty()));
    layouts.Add(SetFigures(layout, run));
  }
  const Json nonzero = Json::Object()
                           .Set("ok", Json::Bool(ProblemsOf(report.pattern).empty()))
                           .Set("count", Json::Number(report.pattern.count))
                           .Set("calls", Json::ArrayOf(report.pattern.calls));
  const bool equally = report.halving == Halving::kEqually;
  Json answer = Json::Object()
                    .Set("ok", Json::Bool(ProblemsOf(report).empty()))
                    .Set("problems", std::move(problems))
                    .Set("device", Json::String(report.device))
                    .Set("lease_id", Json::String(report.lease_id))
                    .Set("partition", Json::String(equally ? "equally" : "affinity"))
                    .Set("split", Json::Bool(report.split));
  const auto shared = std::ranges::find(report.layouts, Layout::kShared, &LayoutRun::layout);
  SetFigures(answer, shared == report.layouts.end() ? report.layouts.front() : *shared);
  return answer.Set("layouts", std::move(layouts)).Set("nonzero", nonzero);
}

}  // namespace devbroker::cli
