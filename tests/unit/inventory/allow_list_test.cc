#include "server/inventory/allow_list.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/text.h"
#include "server/inventory/words.h"
#include "tests/unit/inventory/machines.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Words = std::vector<std::string>;

// An id is the backend's first letter, the root's number in it, and the positions of sub-devices.
constexpr const char* kMachine = R"(
- {id: l0, backend: level_zero, type: gpu, affinity_domains: {numa: 2, L3_cache: 4}}
- {id: o0, backend: opencl, type: accelerator}
- {id: l1, backend: level_zero, type: gpu, affinity_domains: {numa: 3}}
- {id: o1, backend: opencl, type: cpu, affinity_domains: {L2_cache: 2}}
- {id: l2, backend: level_zero, type: gpu}
- {id: t0, backend: tpu_v5, type: accelerator}
- {id: o2, backend: opencl, type: gpu}
)";

Words Shown(const std::string& allow) { return IdsOf(Simulate(kMachine, allow).devices()); }
Words Warnings(const std::string& allow) { return Simulate(kMachine, allow).warnings(); }

TEST(WordsTest, NumbersAreAsciiDigitsOfAtMost31Bits) {
  EXPECT_EQ(NumberIn("0000000000000000000007"), 7);
  EXPECT_EQ(NumberIn("2147483647"), 2147483647);
  for (const char* word : {"", "2147483648", "+1", "-1", " 1", "1x", "0x1", "١"}) {
    EXPECT_EQ(NumberIn(word), std::nullopt) << word;
  }
}

TEST(AllowListTest, NumbersCountWithinABackendBeforeAnythingIsHidden) {
  EXPECT_THAT(Shown("*:0"), ElementsAre("l0", "o0", "t0"));
  EXPECT_THAT(Shown("opencl:2,1;!opencl:0,1"), ElementsAre("o2"));
}

TEST(AllowListTest, RootsKeepTheirOrderAndPartsThatOfTheTargets) {
  EXPECT_THAT(Shown("level_zero:1.2,0.1.*,1,0.1.0,1.*"),
              ElementsAre("l0.1.0", "l0.1.1", "l1.2", "l1", "l1.0", "l1.1"));
}

TEST(AllowListTest, AnyOtherBackendOfTheMachineIsAWord) {
  EXPECT_THAT(Shown("TPU_v5:fpga"), ElementsAre("t0"));
  EXPECT_FALSE(ParseAllowList("tpu_v5:*", SyclBackends()).ok());
}

TEST(AllowListTest, DottedDiscardHidesTheWholeRootAndWarns) {
  EXPECT_THAT(Shown("level_zero:*,*.*;!level_zero:0.1,1.7"), ElementsAre("l2"));
  EXPECT_THAT(Warnings("!level_zero:0.1"),
              ElementsAre(HasSubstr("'!level_zero:0.1' hides the whole root")));
}

TEST(AllowListTest, WarnsOfWhatIsNotThere) {
  for (const auto& [allow, warning] : std::map<std::string, std::string>{
           {"cuda:*,*", "'cuda:*' matches nothing: cuda has no device"},
           {"!hip:0", "'!hip:0' matches nothing: hip has no device"},
           {"opencl:03", "'opencl:3' matches nothing: opencl has 3 devices, numbered from 0"},
           {"*:3", "no backend has more than 3 devices"},
           {"level_zero:cpu", "level_zero has no cpu"},
           {"level_zero:2.*", "finds nothing in l2, which has no sub-devices"},
           {"level_zero:0.2", "finds nothing in l0, which has 2 sub-devices, numbered from 0"},
           {"level_zero:1.*.*", "in l1.0, which has no sub-devices, nor in 2 other devices"},
       }) {
    EXPECT_THAT(Warnings(allow), ElementsAre(HasSubstr(warning))) << allow;
  }
  for (const char* allow :
       {"*:*", "*:2", "!*:cpu", "level_zero:0.*.*,1.2", "opencl:0.*,1.*;!*:fpga"}) {
    EXPECT_THAT(Warnings(allow), IsEmpty()) << allow;
  }
}

TEST(AllowListTest, ErrorsMarkTheBadPartAndSayWhatToDo) {
  const std::vector<Words> cases = {
      {"", "'>><<'", "empty"},
      {" ; ;", "'>> ; ;<<'", "empty"},
      {"opencl", "'>>opencl<<'", "did you mean 'opencl:*'?"},
      {"!cuda", "'>>!cuda<<'", "did you mean '!cuda:*'?"},
      {"GPU", "'>>GPU<<'", "not a filter string", "did you mean '*:gpu'?"},
      {"gpu:0", "'>>gpu<<:0'", "not a filter string"},
      {"opencl:", "'opencl:>><<'", "a target is missing"},
      {"cuda:0;opencl:,", "'cuda:0;opencl:>>,<<'", "a target is missing"},
      {":gpu", "'>><<:gpu'", "the backend is missing"},
      {"level_zero:gpu:1", "'level_zero:gpu>>:1<<'", "not a filter string"},
      {"cuda:0,hip:0", "'cuda:0,hip>>:0<<'", "put ';' between terms"},
      {"ext_oneapi_level_zero:*", ">>ext_oneapi_level_zero<<", "did you mean 'level_zero'?"},
      {"cuda:0; Cdua:1", "'cuda:0; >>Cdua<<:1'", "did you mean 'cuda'?"},
      {"*:acc", "'*:>>acc<<'", "did you mean 'accelerator'?"},
      {"!!hip:*", "'!>>!hip<<:*'"},
      {"host:*", "'>>host<<:*'"},
      {"*:host", "'*:>>host<<'"},
      {"offload:*", "'>>offload<<:*'"},
      {"hip:*,!0", "'hip:*,>>!0<<'", "before a whole term"},
      {"hip:gpu.*", "'hip:gpu>>.*<<'", "a dot can't follow a type"},
      {"hip:0.gpu", "'hip:0.>>gpu<<'"},
      {"hip:*.0", "'hip:*.>>0<<'", "can't follow '*'"},
      {"hip:0.*.1", "'hip:0.*.>>1<<'"},
      {"hip:0.", "'hip:0.>><<'", "missing"},
      {"hip:0..1", "'hip:0.>><<.1'"},
      {"hip:0.0.0.0", "'hip:0.0.0.>>0<<'", "three levels"},
      {"hip:2147483648", ">>2147483648<<", "at most 2147483647"},
      {"hip:0-2", ">>0-2<<", "no ranges"},
      {"hip:1x", ">>1x<<"},
      {"hip:+1", ">>+1<<"},
      {"hip:-1", ">>-1<<"},
      {"hip:0 1", ">>0 1<<"},
      {"hip:0.*x", ">>*x<<"},
      {"!hip:0;cuda:*", "'!hip:0;>>cuda:*<<'", "before every '!' term"},
      {"hip:\x1b[2J", ">>\\x1b[2J<<"},
  };
  for (const Words& words : cases) {
    const absl::Status status = ParseAllowList(words[0], SyclBackends()).status();
    EXPECT_TRUE(HasReason(status, reason::kBadSelector)) << words[0];
    for (size_t i = 1; i < words.size(); ++i) {
      EXPECT_THAT(std::string(status.message()), HasSubstr(words[i]));
    }
  }
}

TEST(AllowListTest, IsAtMost4KiB) {
  std::string text = "cuda:0";
  text.resize(4096, ';');
  EXPECT_TRUE(ParseAllowList(text, SyclBackends()).ok());
  EXPECT_TRUE(HasReason(ParseAllowList(text + ";", SyclBackends()).status(), reason::kBadSelector));
}

// The model knows nothing of trees: it matches the dotted ids of kMachine against patterns.
struct Pattern {
  bool discard = false;
  std::string backend;
  Words levels;  // A type is a first and only level.
};

bool Matches(const Pattern& pattern, const std::string& id) {
  const std::map<std::string, std::string> types = {{"o0", "fpga"}, {"o1", "cpu"}, {"t0", "fpga"}};
  const auto other = types.find(id.substr(0, 2));
  const std::string type = other == types.end() ? "gpu" : other->second;
  const Words levels = absl::StrSplit(id.substr(1), '.');
  if (pattern.backend != "*" && pattern.backend[0] != id[0]) return false;
  if (!pattern.discard && pattern.levels.size() != levels.size()) return false;
  for (size_t i = 0; i < (pattern.discard ? 1 : levels.size()); ++i) {
    const std::string& word = pattern.levels[i];
    if (word != "*" && word != levels[i] && word != type) return false;
  }
  return true;
}

Words Model(std::vector<Pattern> patterns) {
  if (patterns.front().discard) patterns.insert(patterns.begin(), {false, "*", {"*"}});
  const std::vector<Words> families = {
      {"l0", "l0.0", "l0.1", "l0.0.0", "l0.0.1", "l0.1.0", "l0.1.1"},
      {"o0"},
      {"l1", "l1.0", "l1.1", "l1.2"},
      {"o1", "o1.0", "o1.1"},
      {"l2"},
      {"t0"},
      {"o2"}};
  Words shown;
  for (const Words& family : families) {
    const auto hides = [&](const Pattern& one) { return one.discard && Matches(one, family[0]); };
    if (std::ranges::any_of(patterns, hides)) continue;
    for (const Pattern& pattern : patterns) {
      for (const std::string& id : family) {
        if (Matches(pattern, id) && std::ranges::count(shown, id) == 0) shown.push_back(id);
      }
    }
  }
  return shown;
}

class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed) {}

  size_t Below(size_t bound) { return random_() % bound; }

  // A valid list, untidily written, whose meaning is added to `patterns`.
  std::string List(std::vector<Pattern>& patterns) {
    const size_t accepts = Below(4);
    const size_t terms = accepts + (accepts == 0 ? 1 + Below(2) : Below(2));
    std::string text = Pick({"", "", ";"});
    for (size_t term = 0; term < terms; ++term) {
      const bool discard = term >= accepts;
      const std::string backend =
          Pick({"*", "level_zero", "level_zero", "opencl", "tpu_v5", "hip"});
      if (term > 0) text += Pick({";", ";;", "; ;"});
      if (discard) text += Pick({"!", " !"});
      text += Untidy(backend) + ":";
      for (size_t target = 0, count = 1 + Below(3); target < count; ++target) {
        text += target > 0 ? Pick({",", ",,", ", ,"}) : Pick({"", "", ","});
        patterns.push_back({discard, backend, Levels()});
        text += Target(patterns.back().levels);
      }
      text += Pick({"", "", ","});
    }
    return text + Pick({"", "", ";"});
  }

 private:
  std::string Pick(const Words& words) { return words[Below(words.size())]; }

  Words Levels() {
    if (Below(4) == 0) return {Pick({"cpu", "gpu", "fpga"})};
    Words levels;
    for (size_t depth = 1 + Below(3); depth > 0; --depth) {
      const bool wild = !levels.empty() && levels.back() == "*";
      levels.push_back(wild ? "*" : Pick({"*", "0", "0", "1", "2", "2147483647"}));
    }
    return levels;
  }

  std::string Target(const Words& levels) {
    std::string text;
    for (const std::string& level : levels) {
      if (!text.empty()) text += '.';
      text += Untidy(level == "fpga" ? Pick({"fpga", "accelerator"}) : level);
    }
    return text;
  }

  std::string Untidy(std::string word) {
    for (char& letter : word) {
      if (Below(4) == 0) letter = absl::ascii_toupper(letter);
    }
    if (absl::ascii_isdigit(word[0])) word.insert(0, Below(3), '0');
    word.insert(0, Pick({"", "", " ", "\t"}));
    return word + Pick({"", "", "  "});
  }

  std::mt19937 random_;
};

TEST(AllowListPropertyTest, ValidListsShowWhatTheModelDoes) {
  const Simulation machine = *ParseSimulation(kMachine, "machine");
  Generator generator(20260101);
  int with_parts = 0;
  for (int round = 0; round < 5000; ++round) {
    std::vector<Pattern> patterns;
    const std::string text = generator.List(patterns);
    const absl::StatusOr<AllowList> list = ParseAllowList(text, BackendWords(machine));
    ASSERT_TRUE(list.ok()) << list.status();
    const Inventory inventory(machine, 0, *list);
    ASSERT_EQ(IdsOf(inventory.devices()), Model(patterns)) << text;
    ASSERT_EQ(inventory.all().size(), 18) << text;
    with_parts += std::ranges::any_of(inventory.devices(), &Device::parent) ? 1 : 0;
  }
  EXPECT_GT(with_parts, 500);
}

TEST(AllowListPropertyTest, MutatedListsAreReadOrMarked) {
  const Simulation machine = *ParseSimulation(kMachine, "machine");
  const Words backends = BackendWords(machine);
  const std::string likely = ":;,.!*- 09x";
  Generator generator(7);
  int refused = 0;
  constexpr int kRounds = 20'000;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Pattern> unused;
    std::string text = generator.List(unused);
    for (size_t edits = 1 + generator.Below(3); edits > 0; --edits) {
      const char byte = generator.Below(4) == 0 ? static_cast<char>(generator.Below(256))
                                                : likely[generator.Below(likely.size())];
      const size_t place = generator.Below(text.size() + 1);
      const size_t dropped = generator.Below(3);
      text.replace(place, dropped, generator.Below(2), byte);
    }
    const absl::StatusOr<AllowList> list = ParseAllowList(text, backends);
    if (list.ok()) {
      ASSERT_EQ(Inventory(machine, 0, *list).all().size(), 18);
      continue;
    }
    ++refused;
    const std::string message(list.status().message());
    ASSERT_TRUE(HasReason(list.status(), reason::kBadSelector)) << message;
    ASSERT_NE(message.find("<<", message.find(">>")), std::string::npos) << message;
    ASSERT_EQ(Printable(message), message);
  }
  EXPECT_GT(refused, kRounds / 4);
  EXPECT_LT(refused, kRounds);
}

}  // namespace
}  // namespace devbroker::server
