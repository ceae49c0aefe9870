#include "server/selection/filter.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <random>
#include <regex>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/text.h"
#include "server/selection/selector.h"
#include "tests/unit/selection/machines.h"

namespace devbroker::server {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class FilterTest : public testing::Test {
 protected:
  std::string Read(const std::string& text) {
    const absl::StatusOr<Selector> selector = ParseSelector(text, *machine_);
    if (selector.ok()) return Describe(*selector);
    EXPECT_TRUE(HasReason(selector.status(), reason::kBadSelector));
    return std::string(selector.status().message());
  }
  std::string Sentence(const std::string& text) {
    return NoDeviceSentence(ParseSelector(text, *machine_).value());
  }

  const std::unique_ptr<Inventory> machine_ = Simulate(R"([
      {id: cuda-abc123, backend: cuda, type: gpu}, {id: Cu1, backend: cuda, type: gpu},
      {id: host, backend: native_cpu, type: cpu}, {id: npu0, backend: npu, type: accelerator},
      {id: cl_acc, backend: opencl, type: accelerator}, {id: cl_gpu, backend: opencl, type: gpu},
      {id: cl_cpu, backend: opencl, type: cpu}, {id: hip0, backend: hip, type: gpu}])",
                                                       "!hip:*");
};

TEST_F(FilterTest, ABareWordIsATypeOrAnIdAndAnythingMoreIsAFilter) {
  EXPECT_EQ(Read(""), "default");
  EXPECT_EQ(Read(" Default "), "default");
  EXPECT_EQ(Read(" GPU "), "gpu");
  EXPECT_EQ(Read("fpga"), "accelerator");
  EXPECT_EQ(Read("cU1"), "Cu1");
  EXPECT_EQ(Read("gpu,"), "filter 'gpu'");
  EXPECT_EQ(Read("npu"), "filter 'npu'");
  EXPECT_EQ(Read("01 : GPU::cuda,, fpga"), "filter 'cuda:gpu:1,accelerator'");
}

TEST_F(FilterTest, AMistakeIsMarkedAndANearMissGetsASuggestion) {
  const std::map<std::string, std::string> complaints = {
      {"cpu, cuda: gup", "'cpu, cuda: >>gup<<'"},
      {"cuda:gup", "did you mean 'gpu'?"},
      {"levelzero", "did you mean 'level_zero'?"},
      {"defualt", "did you mean 'default'?"},
      {"cl_ac", "did you mean 'cl_acc'?"},
      {"gpu:cpu", "'gpu:>>cpu<<', a filter has a second type"},
      {"cuda:cuda", "second backend"},
      {"0:1", "second number"},
      {"gpu:2147483648", "at most 2147483647"},
      {"*:gpu", "allow-lists"},
      {"cuda:0.1", "allow-lists"},
      {"cuda:gpu;hip:gpu", "allow-lists"},
      {"!cuda", "allow-lists"},
      {"host,cu1", "can't be part of a filter"},
      {"cuda-a\x1b[2J", "\\x1b"},
      {" ", "no backend, type or number"},
      {",", "no backend, type or number"},
      {":", "no backend, type or number"},
  };
  for (const auto& [text, complaint] : complaints) {
    EXPECT_THAT(Read(text), StartsWith("Invalid filter string!")) << text;
    EXPECT_THAT(Read(text), HasSubstr(complaint)) << text;
  }
  EXPECT_THAT(Read("gpu" + std::string(4094, ',')), HasSubstr("the limit is 4096"));
}

TEST_F(FilterTest, EachKindOfSelectorHasItsSentenceForFindingNothing) {
  EXPECT_EQ(Sentence(""), "No device of requested type available.");
  EXPECT_EQ(Sentence("fpga"),
            "No device of requested type 'info::device_type::accelerator' available.");
  EXPECT_EQ(Sentence("hip"), "Could not find a device that matches the specified filter(s)!");
  EXPECT_EQ(Sentence("cuda"), "No device of requested type available.");
  EXPECT_EQ(NoDeviceSentence(ParseSelector("hip", *Simulate("[]")).value()),
            "No device of requested type available.");
  EXPECT_EQ(Sentence("CUDA-abc132"),
            "No device has the id 'cuda-abc132'; did you mean 'cuda-abc123'?");
  EXPECT_EQ(Sentence("hip0"), "The allow-list hides the device 'hip0'.");
}

// The grammar and the counting, written again with nothing in common with the parser. It gives the
// ids that match, or nothing for a malformed string.
std::optional<std::set<std::string>> Model(std::string text, std::span<const Device> devices) {
  static const auto* const token_form = new std::regex(
      R"(\s*(?:(level_zero|opencl|cuda|hip|native_cpu|npu)|(cpu|gpu|accelerator|fpga)|0*(\d{1,10}))?\s*)");
  for (char& c : text) c = std::tolower(static_cast<unsigned char>(c));
  std::optional<std::set<std::string>> ids;
  std::istringstream filters(text);
  for (std::string filter; std::getline(filters, filter, ',');) {
    std::map<int, std::string> words;  // By their group in `token_form`.
    std::istringstream tokens(filter);
    for (std::string token; std::getline(tokens, token, ':');) {
      std::smatch groups;
      if (!std::regex_match(token, groups, *token_form)) return std::nullopt;
      for (const int kind : {1, 2, 3}) {
        if (groups[kind].matched && !words.emplace(kind, groups[kind]).second) return std::nullopt;
      }
    }
    if (words.empty()) continue;
    if (words.contains(3) && std::stoll(words[3]) > INT32_MAX) return std::nullopt;
    if (words.contains(2) && words[2] == "fpga") words[2] = "accelerator";
    if (!ids) ids.emplace();
    int64_t seen = 0;
    for (const Device& device : devices) {
      if (words.contains(1) && words[1] != device.backend) continue;
      if (words.contains(2) && words[2] != hal::NameOf(device.info.type)) continue;
      if (!words.contains(3) || std::stoll(words[3]) == seen++) ids->insert(device.id);
    }
  }
  return ids;
}

std::string RandomFilters(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<const char*> words) {
    return words.begin()[random() % words.size()];
  };
  std::string text;
  for (uint32_t tokens = random() % 6; tokens > 0; --tokens) {
    text += random() % 12 == 0
                ? pick({"*", "-1", "+1", "1x", "0.1", "acc", "host", "g pu", "2147483648", "\xff"})
                : pick({"cuda", "OpenCL", "hip", "native_cpu", "npu", "level_zero", "cpu", "GPU",
                        "fpga", "accelerator", "0", "1", "02", "3", "6", "2147483647", "", " "});
    text += pick({":", ":", ":", ",", ",", " : ", ",\t", "::", ""});
  }
  if (!text.empty() && random() % 10 == 0) text[random() % text.size()] = random();
  return text;
}

TEST_F(FilterTest, RandomStringsMeanWhatAModelSays) {
  std::mt19937 random(3);
  int valid = 0;
  int matching = 0;
  constexpr int kStrings = 5000;
  for (int i = 0; i < kStrings; ++i) {
    const std::string text = RandomFilters(random);
    SCOPED_TRACE(Quote(text));
    const std::optional<std::set<std::string>> expected = Model(text, machine_->devices());
    const absl::StatusOr<std::vector<Filter>> filters = ParseFilters(text, *machine_);
    ASSERT_EQ(filters.ok(), expected.has_value()) << filters.status();
    if (!filters.ok()) {
      const std::string message(filters.status().message());
      ASSERT_THAT(message, StartsWith("Invalid filter string!"));
      ASSERT_THAT(message, HasSubstr(">>"));
      ASSERT_EQ(message, Printable(message));
      continue;
    }
    ASSERT_EQ(ParseFilters(Describe(*filters), *machine_).value(), *filters);
    const std::vector<FilterMatch> matches = Match(*filters, machine_->devices());
    std::set<std::string> ids;
    for (const Device& device : machine_->devices()) {
      if (matches[device.index] != FilterMatch::kNone) ids.insert(device.id);
    }
    ASSERT_EQ(ids, *expected);
    ++valid;
    matching += ids.empty() ? 0 : 1;
  }
  // The strings must reach every outcome often.
  EXPECT_GT(kStrings - valid, kStrings / 5);
  EXPECT_GT(matching, kStrings / 5);
  EXPECT_GT(valid - matching, kStrings / 20);
}

}  // namespace
}  // namespace devbroker::server
