#include "base/quantity.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"

namespace devbroker {
namespace {

TEST(Bytes, AreReadAsPeopleWriteThem) {
  EXPECT_EQ(ParseBytes("4096").value(), 4096);
  EXPECT_EQ(ParseBytes("2GiB").value(), uint64_t{2} << 30);
  EXPECT_EQ(ParseBytes(" 2 g ").value(), uint64_t{2} << 30);
  EXPECT_EQ(ParseBytes("512Mi").value(), uint64_t{512} << 20);
  EXPECT_EQ(ParseBytes("1.5 GB").value(), 1'500'000'000);
}

TEST(Bytes, ThatAreMalformedOrHugeAreRefusedAndQuoted) {
  for (const char* text : {"", "GiB", "-1", "1,5G", "2 GiBs", "1.2.3", "9000PiB", "1e9"}) {
    const absl::Status status = ParseBytes(text).status();
    EXPECT_TRUE(HasReason(status, reason::kBadRequest)) << text;
    EXPECT_THAT(std::string(status.message()), testing::HasSubstr(absl::StrCat("'", text, "'")));
  }
}

TEST(Bytes, AreWrittenInBinaryUnits) {
  EXPECT_EQ(FormatBytes(0), "0 B");
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(uint64_t{3} << 29), "1.5 GiB");
  EXPECT_EQ(FormatBytes(UINT64_MAX), "16 EiB");
}

TEST(Durations, AreReadAsPeopleWriteThem) {
  EXPECT_EQ(ParseDuration("30").value(), absl::Seconds(30));
  EXPECT_EQ(ParseDuration("1.5h").value(), absl::Minutes(90));
  EXPECT_EQ(ParseDuration("1h 30M").value(), absl::Minutes(90));
  EXPECT_EQ(ParseDuration("2d").value(), absl::Hours(48));
  EXPECT_EQ(ParseDuration("1d12h").value(), absl::Hours(36));
  EXPECT_EQ(ParseDuration("1 week 2 hrs 10min").value(), absl::Hours(170) + absl::Minutes(10));
  EXPECT_EQ(ParseDuration("0.1s").value(), absl::Milliseconds(100));
  for (const char* text :
       {"", "soon", "-5s", "inf", "5x", "1 5m", "1h30", "h", "9999999999999999999h"}) {
    EXPECT_FALSE(ParseDuration(text).ok()) << text;
  }
}

TEST(Shares, AreReadInLowestTerms) {
  for (const char* text : {"1/4", "2 / 8", "25%", "0.25", ".25"}) {
    const Share share = ParseShare(text).value();
    EXPECT_EQ(share.numerator, 1) << text;
    EXPECT_EQ(share.denominator, 4) << text;
  }
  for (const char* text : {"", "0", "0/4", "1/0", "5/4", "101%", "2", "1/", "half"}) {
    EXPECT_FALSE(ParseShare(text).ok()) << text;
  }
}

}  // namespace
}  // namespace devbroker
