#include "base/misspelling.h"

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace devbroker {
namespace {

using testing::HasSubstr;

TEST(Marked, PointsAtThePartOrTheGap) {
  const absl::string_view text = "cuda:gpx,";
  EXPECT_EQ(Marked(text, text.substr(5, 3)), "'cuda:>>gpx<<,'");
  EXPECT_EQ(Marked(text, text.substr(9)), "'cuda:gpx,>><<'");
}

TEST(Marked, KeepsALongOrUnprintableTextHarmless) {
  const std::string long_text = std::string(2000, 'a') + "\x1b" + std::string(2000, 'b');
  const absl::string_view text = long_text;
  const std::string marked = Marked(text, text.substr(2000, 1));
  EXPECT_THAT(marked, HasSubstr("a>>\\x1b<<b"));
  EXPECT_LT(marked.size(), 200);
}

TEST(NearestWord, FindsSlipsAndNothingFarOff) {
  const std::vector<std::string> words = {"cpu", "gpu", "accelerator", "level_zero", "cuda"};
  EXPECT_EQ(NearestWord("gup", words), "gpu");
  EXPECT_EQ(NearestWord("CUDDA", words), "cuda");
  EXPECT_EQ(NearestWord("level-zero", words), "level_zero");
  EXPECT_EQ(NearestWord("acc", words), "accelerator");
  EXPECT_EQ(NearestWord("ext_oneapi_level_zero", words), "level_zero");
  for (const char* far_off : {"", "x", "disk", "host"}) {
    EXPECT_EQ(NearestWord(far_off, words), std::nullopt) << far_off;
  }
}

}  // namespace
}  // namespace devbroker
