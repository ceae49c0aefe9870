#include "server/store/store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "server/store/packed_candidates.h"
#include "tests/unit/store/store_fixture.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::Eq;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Optional;

TEST_F(StoreTest, ASecondDaemonIsRefused) {
  const std::unique_ptr<Store> first = Open().value();
  EXPECT_THAT(std::string(Open().status().message()), HasSubstr("another devbrokerd"));
  EXPECT_FALSE(Store::Open(folder_, "simulated.db", {}, recovered_).ok());
}

TEST_F(StoreTest, ALeaseComesBackWhole) {
  const Instant start = After(Instant(), absl::Nanoseconds(123'456'789'012));
  LeaseRecord lease = LeaseWith(7);
  lease.ttl = absl::Milliseconds(1500);
  lease.labels = {{"old", "1"}, {"kept", "2"}};
  lease.priority = -3;
  lease.preemptible = true;
  lease.tenure = {"boot", start};
  LeaseRecord endless = LeaseWith(8);
  endless.tenure = {"boot", start, start};
  {
    const std::unique_ptr<Store> store = Open().value();
    ASSERT_TRUE(Grant(*store, lease, DecisionAmong(1)).ok());
    ASSERT_TRUE(Grant(*store, endless, DecisionAmong(2)).ok());
    store->SetLabels(7, {{"kept", "3"}, {"new", ""}}, nullptr);
    store->SetTenure(7, {"boot", start, After(start, absl::Seconds(1))}, nullptr);
    store->SetTenure(8, {"next boot", start}, nullptr);
  }
  ASSERT_TRUE(Open().ok());
  ASSERT_THAT(RecoveredLeases(), ElementsAre("7", "8"));
  const LeaseRecord& read = recovered_.leases[0];
  EXPECT_EQ(read.ttl, lease.ttl);
  EXPECT_THAT(read.labels, ElementsAre(FieldsAre("kept", "3"), FieldsAre("new", "")));
  EXPECT_EQ(read.priority, -3);
  EXPECT_TRUE(read.preemptible);
  EXPECT_THAT(read.tenure, FieldsAre("boot", start, After(start, absl::Seconds(1))));
  EXPECT_THAT(read.partitions.at(0).resources.units, ElementsAre(7));
  EXPECT_FALSE(recovered_.leases[1].ttl);
  EXPECT_FALSE(recovered_.leases[1].preemptible);
  EXPECT_THAT(recovered_.leases[1].tenure, FieldsAre("next boot", start, Eq(std::nullopt)));
}

TEST_F(StoreTest, EndedLeasesKeepTheirOrderWhenTheWallClockGoesBack) {
  {
    const std::unique_ptr<Store> store = Open().value();
    for (uint64_t token = 1; token <= 4; ++token) {
      ASSERT_TRUE(Grant(*store, LeaseWith(token), DecisionAmong(token)).ok());
    }
    ASSERT_TRUE(End(*store, 3, absl::FromUnixSeconds(900)).ok());
    ASSERT_TRUE(End(*store, 1, absl::FromUnixSeconds(500)).ok());
  }
  ASSERT_TRUE(End(*Open().value(), 2, absl::FromUnixSeconds(100)).ok());
  ASSERT_TRUE(Open().ok());
  EXPECT_THAT(RecoveredLeases(), ElementsAre("4", "3 ended", "1 ended", "2 ended"));
}

TEST_F(StoreTest, ADevicesRecordIsReplacedAndAnEmptyOneDeleted) {
  const absl::Time time = absl::FromUnixSeconds(5);
  const Cordon drain{"new fan", "root", time, true, After(Instant(), absl::Hours(1))};
  const Quarantine quarantine{"it hung", time};
  {
    const std::unique_ptr<Store> store = Open().value();
    for (const char* id : {"a", "b", "c", "d"}) store->SetDevice({id, drain, quarantine}, nullptr);
    store->SetDevice({"b", Cordon{"", "ann", time}}, nullptr);
    store->SetDevice({"c", std::nullopt, quarantine}, nullptr);
    store->SetDevice({"d"}, nullptr);
  }
  ASSERT_TRUE(Open().ok());
  const auto quarantined = Optional(FieldsAre("it hung", time));
  EXPECT_THAT(
      recovered_.devices,
      ElementsAre(FieldsAre("a", Optional(FieldsAre("new fan", "root", time, true, drain.deadline)),
                            quarantined),
                  FieldsAre("b", Optional(FieldsAre("", "ann", time, false, Eq(std::nullopt))),
                            Eq(std::nullopt)),
                  FieldsAre("c", Eq(std::nullopt), quarantined)));
}

TEST(PackedCandidatesTest, AnyTextComesBackAndNoPartOfACandidateIsAccepted) {
  const std::string odd("1:\0\xff:", 5);
  const std::string packed = PackCandidates({{odd, INT32_MIN, odd, {{odd, INT32_MAX}}}});
  EXPECT_THAT(UnpackCandidates(packed),
              Optional(ElementsAre(
                  FieldsAre(odd, INT32_MIN, odd, ElementsAre(FieldsAre(odd, INT32_MAX))))));
  for (size_t size = 1; size < packed.size(); ++size) {
    EXPECT_FALSE(UnpackCandidates(packed.substr(0, size))) << size;
  }
  EXPECT_FALSE(UnpackCandidates("1:a0:0:99999999999999:"));
}

TEST_F(StoreTest, DamagedCandidatesHideNoDecision) {
  Open().value()->Record(DecisionAmong(1));
  ASSERT_TRUE(Database::Open(file_)->Run("UPDATE decisions SET candidates = x'ff'").ok());
  EXPECT_THAT(Find(*Open().value(), {}).at(0).explanation, HasSubstr("damaged"));
}

TEST_F(StoreTest, DecisionsAreFilteredAndOldOnesDropped) {
  const std::string hostile = "x'); DROP TABLE decisions; --";
  {
    const std::unique_ptr<Store> store = Open({.decisions = 4}).value();
    for (uint64_t id = 1; id <= 6; ++id) {
      store->Record({.id = id,
                     .time = absl::FromUnixSeconds(static_cast<int64_t>(id)),
                     .owner = id == 4 ? hostile : "ann",
                     .selected = id % 2 == 0 ? "cuda-a" : "",
                     .candidates = {Rejected("cuda-b", "busy")},
                     .lease_id = id == 6 ? "lease-1" : ""});
    }
  }
  const std::unique_ptr<Store> store = Open().value();
  EXPECT_EQ(recovered_.last_decision_id, 6);
  EXPECT_THAT(Ids(*store, {}), ElementsAre(6, 5, 4, 3));
  EXPECT_THAT(Ids(*store, {.max_id = 4}), ElementsAre(4, 3));
  EXPECT_THAT(Ids(*store, {.filter = {.since = absl::FromUnixSeconds(4),
                                      .until = absl::FromUnixSeconds(6)}}),
              ElementsAre(5, 4));
  EXPECT_THAT(Ids(*store, {.filter = {.owner = hostile}}), ElementsAre(4));
  EXPECT_THAT(Ids(*store, {.filter = {.selected = "cuda-a"}}), ElementsAre(6, 4));
  EXPECT_THAT(Ids(*store, {.filter = {.refused = true}}), ElementsAre(5, 3));
  EXPECT_THAT(Ids(*store, {.filter = {.lease_id = "lease-1"}}), ElementsAre(6));
  EXPECT_THAT(Ids(*store, {.filter = {.owner = "ann", .refused = false}}), ElementsAre(6));
  EXPECT_THAT(Ids(*store, {.min_id = 2, .max_id = 2}), ElementsAre());
  EXPECT_THAT(Ids(*store, {.min_id = UINT64_MAX, .max_id = UINT64_MAX}), ElementsAre());
}

TEST_F(StoreTest, ADecisionComesBackWhole) {
  const std::unique_ptr<Store> store = Open().value();
  store->Record({.id = 1,
                 .request = "gpu",
                 .explanation = "a tie",
                 .candidates = {{"a", 3, "", {{"z \"quoted\"", 5}, {"b", -2}}},
                                Rejected("b", "busy"),
                                {"c", -1, "below 0", {{"weight", -1}}}}});
  const Decision read = Find(*store, {}).at(0);
  EXPECT_EQ(read.request, "gpu");
  EXPECT_EQ(read.explanation, "a tie");
  EXPECT_THAT(read.candidates,
              ElementsAre(FieldsAre("a", 3, "",
                                    ElementsAre(FieldsAre("z \"quoted\"", 5), FieldsAre("b", -2))),
                          FieldsAre("b", -1, "busy", ElementsAre()),
                          FieldsAre("c", -1, "below 0", ElementsAre(FieldsAre("weight", -1)))));
}

TEST_F(StoreTest, ASearchEndsAtItsCountOrItsBytes) {
  const std::unique_ptr<Store> store = Open().value();
  for (uint64_t id = 1; id <= 10; ++id) store->Record(DecisionAmong(id, 1000));
  EXPECT_EQ(Find(*store, {.limit = 7}).size(), 7);
  const size_t each = BytesOf(DecisionAmong(1, 1000));
  EXPECT_EQ(Find(*store, {.limit = 7, .enough_bytes = 3 * each}).size(), 3);
  EXPECT_EQ(Find(*store, {.limit = 7, .enough_bytes = 1}).size(), 1);
}

TEST_F(StoreTest, ACommitOvertakesALongSearch) {
  const std::unique_ptr<Store> store = Open().value();
  for (uint64_t id = 1; id <= 2000; ++id) store->Record(DecisionAmong(id));
  Settle(*store);
  std::vector<std::string> order;
  {
    const Stall stall(*store);
    // The write is asked for just as the search after this one begins.
    store->FindDecisions({}, [&](const auto&) {
      store->End(1, {}, [&](const absl::Status&) { order.emplace_back("commit"); });
    });
    store->FindDecisions({.filter = {.owner = "nobody"}},
                         [&](const auto&) { order.emplace_back("search"); });
  }
  store->Close();
  EXPECT_THAT(order, ElementsAre("commit", "search"));
}

}  // namespace

}  // namespace devbroker::server
