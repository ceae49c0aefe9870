// How the command line prints leases, events and places in line.

#include "client/cli/lease_text.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace devbroker::cli {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr absl::Time kNow = absl::FromUnixSeconds(1000);

v1::Lease Endless() {
  v1::Lease lease;
  lease.set_id("lease-1");
  lease.set_state(v1::LEASE_STATE_ACTIVE);
  lease.add_partitions()->set_device("gpu0");
  return lease;
}

TEST(LeaseTextTest, ALeaseWithNoTtlNeverEnds) {
  EXPECT_THAT(LeaseDetails(Endless(), kNow),
              AllOf(ContainsRegex("TTL +none"), Not(HasSubstr("Ends"))));
  EXPECT_THAT(LeaseTable({Endless()}, kNow), HasSubstr("never"));
}

TEST(LeaseTextTest, TheFirstDeadlineCounts) {
  v1::Lease lease = Endless();
  lease.set_priority(-2);
  lease.set_preemptible(true);
  lease.mutable_expire_time()->set_seconds(1300);
  EXPECT_THAT(LeaseTable({lease}, kNow), ContainsRegex("-2,preemptible +5m "));
  lease.mutable_lifetime_end_time()->set_seconds(1120);
  EXPECT_THAT(LeaseTable({lease}, kNow), HasSubstr(" 2m "));
  v1::LeaseNotice& notice = *lease.add_notices();
  notice.set_reason(v1::END_REASON_DRAINED);
  notice.set_message("bad\x1b[2J fan");
  notice.mutable_deadline()->set_seconds(1030);
  EXPECT_THAT(LeaseTable({lease}, kNow), ContainsRegex(" 30s +draining"));
  EXPECT_THAT(LeaseDetails(lease, kNow),
              AllOf(HasSubstr("(in 2m), renewed or not"), HasSubstr("(in 30s)"),
                    HasSubstr("draining: bad\\x1b[2J fan; the lease ends at")));
}

TEST(LeaseTextTest, NamesTheReasonForAnEnd) {
  v1::Lease lease = Endless();
  lease.set_state(v1::LEASE_STATE_ENDED);
  lease.set_end_reason(v1::END_REASON_LIFETIME_REACHED);
  EXPECT_THAT(LeaseDetails(lease, kNow), HasSubstr("ended (lifetime reached)"));
}

TEST(LeaseTextTest, AnEventIsOneLine) {
  v1::LeaseEvent event;
  *event.mutable_lease() = Endless();
  event.set_kind(v1::LeaseEvent::KIND_CURRENT);
  EXPECT_THAT(EventLine(event, kNow), EndsWith("  current: lease-1 is active\n"));
  event.set_kind(v1::LeaseEvent::KIND_DEVICE_FAULT);
  event.set_message("two\nlines");
  EXPECT_THAT(EventLine(event, kNow), EndsWith("  device fault: two\\nlines\n"));
}

TEST(LeaseTextTest, APlaceInLineGroupsDevicesByCause) {
  v1::PlaceInLine place;
  place.mutable_decision()->set_explanation("All are busy.");
  for (int i = 0; i < 15; ++i) {
    v1::Candidate& candidate = *place.mutable_decision()->add_candidates();
    candidate.set_device(absl::StrCat(i));
    candidate.set_reason(i < 10 ? "it is\rleased" : absl::StrCat("cause ", i));
  }
  EXPECT_EQ(PlaceText(place), "Waiting for the daemon: All are busy.\n");
  place.set_position(2);
  EXPECT_EQ(PlaceText(place),
            "Waiting at place 2 in line. All are busy.\n"
            "  0, 1, 2, 3, 4, 5, 6, 7 and 2 more: it is\\rleased\n"
            "  10: cause 10\n  11: cause 11\n  12: cause 12\n  and 2 other causes\n");
}

}  // namespace
}  // namespace devbroker::cli
