// How decisions and checks are judged and printed.

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/check.h"
#include "client/cli/check_report.h"
#include "client/cli/decision_text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace devbroker::cli {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(DecisionTextTest, GivesEachCandidateItsTermsOrItsReason) {
  v1::Decision decision;
  decision.set_outcome(v1::OUTCOME_SELECTED);
  decision.set_selected("a");
  decision.set_explanation("It won a tie.");
  decision.set_simulated(true);
  const auto add = [&](const char* device, int32_t score, const char* reason, int32_t points) {
    v1::Candidate& candidate = *decision.add_candidates();
    candidate.set_device(device);
    candidate.set_score(score);
    candidate.set_reason(reason);
    if (points == 0) return;
    candidate.add_terms()->set_name("gpu");
    candidate.mutable_terms(0)->set_points(points);
  };
  add("a", 500, "", 500);
  add("b", 0, "", 0);
  add("c", -1, "it is busy", 0);
  add("d", -9, "its score is negative", -9);
  const std::string text = DecisionDetails(decision, "2 of 3");
  EXPECT_THAT(text, HasSubstr("  a       selected  500    gpu +500\n"
                              "  b       eligible  0      -\n"
                              "  c       rejected  -      it is busy\n"
                              "  d       rejected  -      its score is negative (gpu -9)\n"));
  for (const char* line :
       {"Part +2 of 3\n", "Inventory +simulated\n", "Explanation +It won a tie"}) {
    EXPECT_THAT(text, ContainsRegex(line));
  }
  EXPECT_THAT(DecisionRow(decision), ::testing::Contains("selected,simulated"));
}

// A run on two children. A star marks a half of a copy between contexts.
LayoutRun RunWith(Layout layout, absl::string_view calls, int32_t value = 3) {
  LayoutRun run{.layout = layout,
                .members = std::vector<v1::SubDevice>(2),
                .values = std::vector<int32_t>(kCheckedElements, value)};
  for (absl::string_view name : absl::StrSplit(calls, ' ')) {
    v1::DriverCall& call = run.calls.emplace_back();
    call.set_between_contexts(absl::ConsumeSuffix(&name, "*"));
    call.set_call(std::string(name));
  }
  return run;
}

constexpr const char* kSeparate = "context context allocation write read* allocation write* read";
constexpr const char* kShared = "context allocation write read";

TEST(CheckTest, CountsMustBeThoseOfTheLayout) {
  EXPECT_THAT(ProblemsOf(RunWith(Layout::kSeparate, kSeparate)), IsEmpty());
  EXPECT_THAT(ProblemsOf(RunWith(Layout::kShared, kShared)), IsEmpty());
  EXPECT_THAT(ProblemsOf(RunWith(Layout::kShared, kSeparate)),
              ElementsAre("in the shared layout, the number of contexts is 2, and should be 1",
                          HasSubstr("allocations is 2"), HasSubstr("copies is 1")));
  EXPECT_THAT(ProblemsOf(RunWith(Layout::kShared, "context allocation write")),
              ElementsAre(HasSubstr("reads to the host is 0")));
}

TEST(CheckTest, EveryValueMustBeRight) {
  EXPECT_THAT(ProblemsOf(RunWith(Layout::kShared, kShared, 2)),
              ElementsAre(HasSubstr("element 0 is 2, and should be 3 (1024 wrong values")));
  LayoutRun run = RunWith(Layout::kShared, kShared);
  run.values.back() = 0;
  EXPECT_THAT(ProblemsOf(run), ElementsAre(HasSubstr("element 1023 is 0")));
  run.values.pop_back();
  EXPECT_THAT(ProblemsOf(run), ElementsAre(HasSubstr("values is 1023")));
}

TEST(CheckTest, NonzeroMustGiveThePatternsCoordinates) {
  EXPECT_THAT(ProblemsOf(PatternRun{.count = 1}), ElementsAre(HasSubstr("should find 2025")));
  EXPECT_THAT(ProblemsOf(PatternRun{.count = 2025, .coordinates = {0, 4, 0, 5, 0, 6}}),
              ElementsAre(HasSubstr("in row 2")));
}

TEST(CheckTest, ReportShowsAFailure) {
  CheckReport report{.device = "d", .units = 2, .split = true};
  report.layouts = {RunWith(Layout::kSeparate, kSeparate), RunWith(Layout::kShared, kShared)};
  report.layouts[1].values[5] = 9;
  EXPECT_THAT(ReportText(report),
              HasSubstr("separate  2         2            1       3      ok\n"
                        "shared    1         1            0       mixed  WRONG\n"));
  EXPECT_THAT(ReportText(report), HasSubstr("d FAILED the check."));
  const std::string json = ReportJson(report).Line();
  EXPECT_TRUE(json.starts_with(R"({"ok": false, "problems": ["in the shared layout, element 5)"));
  EXPECT_THAT(json, HasSubstr(R"("split": true, "layout": "shared", "contexts": 1, )"
                              R"("allocations": 1, "copies": 0, "value": null)"));
}

}  // namespace
}  // namespace devbroker::cli
