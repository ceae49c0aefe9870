#include "server/drivers/reported_failure.h"

#include <string>

#include "base/error.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace devbroker::server {
namespace {

TEST(ReportedFailureTest, ADriversOwnReasonAndCodeAreKept) {
  wire::Reply reply;
  EXPECT_TRUE(FailureIn(reply).ok());
  reply.mutable_failure()->set_reason("DEVICE_LOST");
  (*reply.mutable_failure()->mutable_details())["vendor_code"] = "700";
  EXPECT_EQ(ReasonOf(FailureIn(reply)), "DEVICE_LOST");
  EXPECT_EQ(DetailsOf(FailureIn(reply))["vendor_code"], "700");
}

TEST(ReportedFailureTest, ADriverCannotSpeakForTheDaemon) {
  wire::Reply reply;
  wire::Failure& failure = *reply.mutable_failure();
  failure.set_reason("LEASE_EXPIRED");
  failure.set_message("\x1b[2J" + std::string(size_t{1} << 20, 'x'));
  (*failure.mutable_details())["transient"] = "true";
  const absl::Status status = FailureIn(reply);
  EXPECT_EQ(ReasonOf(status), "DRIVER_ERROR");
  EXPECT_EQ(DetailsOf(status)["transient"], "");
  EXPECT_THAT(std::string(status.message()), ::testing::StartsWith("\\x1b[2Jxxx"));
  EXPECT_LT(status.message().size(), 2048);
}

}  // namespace
}  // namespace devbroker::server
