#include "base/text.h"

#include <gtest/gtest.h>

namespace devbroker {
namespace {

TEST(Printable, KeepsTextAndEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(Printable("Zoë's \"GPU\" 顕"), "Zoë's \"GPU\" 顕");
  EXPECT_EQ(Printable("a\nb\x1b[2J"), "a\\nb\\x1b[2J");
  EXPECT_EQ(Printable("\xc2\x9b"), "\\xc2\\x9b");
}

TEST(Printable, EscapesBytesThatAreNotUtf8) {
  EXPECT_EQ(Printable("\xff"), "\\xff");
  EXPECT_EQ(Printable("\xc0\xaf"), "\\xc0\\xaf");           // Overlong.
  EXPECT_EQ(Printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");  // A surrogate.
  EXPECT_EQ(Printable("\xe9\xa1"), "\\xe9\\xa1");           // Cut short.
}

TEST(Quote, CutsLongTextShort) {
  EXPECT_EQ(Quote(std::string(5000, 'x')), "'" + std::string(200, 'x') + "...'");
}

TEST(JsonString, IsAlwaysValid) {
  EXPECT_EQ(JsonString("a\"b\\c\n\xffé"), R"("a\"b\\c\u000a\ufffdé")");
}

}  // namespace
}  // namespace devbroker
