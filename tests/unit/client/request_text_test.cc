// The values of the flags that describe a request or narrow a list of decisions.

#include <google/protobuf/util/time_util.h>

#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/time/civil_time.h"
#include "client/cli/conditions.h"
#include "client/cli/exit_code.h"
#include "client/cli/flag_values.h"
#include "devbroker/custom_selector.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace devbroker::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

constexpr uint64_t kGiB = uint64_t{1} << 30;

// The message of an error that makes exit code 2.
template <typename T>
std::string Complaint(const absl::StatusOr<T>& result) {
  EXPECT_EQ(ExitCodeFor(result.status()), ExitCode::kBadInput);
  return std::string(result.status().message());
}

TEST(ConditionTest, ReadsEveryComparison) {
  const std::vector<std::pair<std::string, v1::DeviceCondition>> cases = {
      {"name~H100", NameContains("H100")},
      {" Name ~ H100 80GB ", NameContains("H100 80GB")},
      {"name~a=b:c", NameContains("a=b:c")},
      {"vendor!~intel", Not(VendorContains("intel"))},
      {"memory>=40GiB", MinMemory(40 * kGiB)},
      {"memory>1G", MinMemory(kGiB + 1)},
      {"free_memory<1G", Not(MinFreeMemory(kGiB))},
      {"free_units<=4", Not(MinFreeUnits(5))},
      {"free_units>2147483647", MinFreeUnits(2147483648)},
      {"numa=0", OnNumaNode(0)},
      {"numa==1", OnNumaNode(1)},
      {"numa!=1", Not(OnNumaNode(1))}};
  for (const auto& [text, condition] : cases) {
    EXPECT_EQ(ParseCondition(text).value().DebugString(), condition.DebugString()) << text;
  }
}

TEST(ConditionTest, MarksTheMistake) {
  for (const auto& [text, complaint] :
       Cases{{"memroy>=1G", "'>>memroy<<>=1G' needs one of the properties name,"},
             {"memroy>=1G", "did you mean 'memory'?"},
             {"", "'>><<' needs one of the properties"},
             {"memory", "'memory>><<' needs a comparison that memory takes: >= > <= <"},
             {"memory=>1G", "did you mean '>='?"},
             {"name=H100", "'name>>=<<H100' needs a comparison that name takes: ~ !~"},
             {"name~", "'name~>><<' lacks a value"},
             {"memory>=lots", ">>lots<<' needs a size"},
             {"numa=-1", "'numa=>>-1<<' needs a whole number"},
             {"free_units>4294967295", "needs a whole number"},
             {"name~" + std::string(257, 'x'), "more than 256 bytes"},
             {"\x1b[2J~x", "\\x1b"}}) {
    EXPECT_THAT(Complaint(ParseCondition(text)), HasSubstr(complaint));
  }
}

TEST(WeightTest, ReadsConditionsAndMeasures) {
  const std::vector<std::pair<std::string, v1::DeviceWeight>> cases = {
      {"numa=0:100", PointsIf(OnNumaNode(0), 100)},
      {"name~a:b: -1000000", PointsIf(NameContains("a:b"), -1000000)},
      {"free_units:+10", PointsPer(v1::DEVICE_MEASURE_FREE_UNIT, 10)},
      {"MEMORY:1", PointsPer(v1::DEVICE_MEASURE_MEMORY_GIB, 1)},
      {"free_memory:0", PointsPer(v1::DEVICE_MEASURE_FREE_MEMORY_GIB, 0)}};
  for (const auto& [text, weight] : cases) {
    EXPECT_EQ(ParseWeight(text).value().DebugString(), weight.DebugString()) << text;
  }
}

TEST(WeightTest, MarksTheMistake) {
  for (const auto& [text, complaint] :
       Cases{{"numa=0", "'numa=0>><<' lacks ':POINTS'"},
             {"numa=0:many", "'numa=0:>>many<<' needs a whole number of points"},
             {"numa=0:1000001", "from -1000000 to 1000000"},
             {"numa:5", "'numa>><<:5' needs a comparison"},
             {"numa=x:5", "'numa=>>x<<:5'"},
             {"free-units:5", "did you mean 'free_units'?"}}) {
    EXPECT_THAT(Complaint(ParseWeight(text)), HasSubstr(complaint));
  }
}

TEST(WeightTest, AnyTextIsReadOrQuotedBackWithAMark) {
  const std::vector<std::string> pieces = {"name", "numa", "memory", "free_units", "~", "!",  "=",
                                           ">",    ":",    " ",      "7",          "-", "GiB"};
  std::minstd_rand random(3);
  int accepted = 0;
  for (int i = 0; i < 20000; ++i) {
    std::string text;
    for (size_t length = random() % 7; length > 0; --length)
      text += pieces[random() % pieces.size()];
    const absl::StatusOr<v1::DeviceWeight> weight = ParseWeight(text);
    accepted += weight.ok();
    if (weight.ok() || text.size() > 40) continue;
    // The text's own '>' can't be told from a mark's, so both go.
    const std::string complaint = Complaint(weight);
    ASSERT_THAT(complaint, HasSubstr("<<"));
    ASSERT_THAT(absl::StrReplaceAll(complaint, {{">", ""}, {"<<", ""}}),
                HasSubstr("'" + absl::StrReplaceAll(text, {{">", ""}}) + "'"));
  }
  EXPECT_GT(accepted, 0);
}

TEST(FlagValueTest, ReadsAspects) {
  EXPECT_THAT(ParseAspects("fp16, fp64").value(), ElementsAre("fp16", "fp64"));
  EXPECT_THAT(Complaint(ParseAspects("fp16,,fp64")), HasSubstr("'fp16,>><<,fp64'"));
}

TEST(FlagValueTest, ReadsAnAffinityDomainByEitherName) {
  EXPECT_EQ(ParseAffinity("NUMA").value(), v1::AFFINITY_DOMAIN_NUMA);
  EXPECT_EQ(ParseAffinity("L4").value(), v1::AFFINITY_DOMAIN_L4_CACHE);
  EXPECT_EQ(ParseAffinity("l3").value(), v1::AFFINITY_DOMAIN_L3_CACHE);
  EXPECT_EQ(ParseAffinity("L2_cache").value(), v1::AFFINITY_DOMAIN_L2_CACHE);
  EXPECT_EQ(ParseAffinity("l1_CACHE").value(), v1::AFFINITY_DOMAIN_L1_CACHE);
  EXPECT_EQ(ParseAffinity("next_partitionable").value(), v1::AFFINITY_DOMAIN_NEXT_PARTITIONABLE);
  EXPECT_THAT(Complaint(ParseAffinity("nuam")), HasSubstr("did you mean 'numa'?"));
}

TEST(FlagValueTest, ReadsAMoment) {
  const absl::TimeZone zone = absl::FixedTimeZone(2 * 3600);
  const absl::Time now = absl::FromCivil(absl::CivilHour(2026, 3, 1, 12), absl::UTCTimeZone());
  for (const auto& [text, moment] : Cases{{"2026-02-03T04:05:06.250Z", "2026-02-03T04:05:06.250Z"},
                                          {"2026-02-03t04:05:06-01:00", "2026-02-03T05:05:06Z"},
                                          {"2026-02-03 04:05:06+00:00", "2026-02-03T04:05:06Z"},
                                          {"2026-02-03 04:05", "2026-02-03T02:05:00Z"},
                                          {"2026-02-03", "2026-02-02T22:00:00Z"},
                                          {"10m", "2026-03-01T11:50:00Z"},
                                          {"1d ago", "2026-02-28T12:00:00Z"},
                                          {"0001-01-01", "1970-01-01T00:00:00Z"},
                                          {"9999-12-31", "2262-04-11T23:47:16.854775807Z"}}) {
    EXPECT_EQ(google::protobuf::util::TimeUtil::ToString(ParseMoment(text, now, zone).value()),
              moment);
  }
  for (const char* text : {"", "2026", "2026-02-30", "-5m", "yesterday", "infinite-future"}) {
    EXPECT_THAT(Complaint(ParseMoment(text, now, zone)), HasSubstr("is not a time")) << text;
  }
}

}  // namespace
}  // namespace devbroker::cli
