#include "server/store/store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>

#include "tests/unit/store/store_fixture.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

class StateFileTest : public StoreTest {
 protected:
  std::string FileBytes() const {
    std::ifstream in(file_, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }

  void ExpectRefusedUntouched(const char* cause) {
    const std::string before = FileBytes();
    EXPECT_THAT(std::string(Open().status().message()), HasSubstr(cause));
    EXPECT_EQ(FileBytes(), before);
  }
};

TEST_F(StoreTest, ASecondDaemonIsRefused) {
  const std::unique_ptr<Store> first = Open().value();
  EXPECT_THAT(std::string(Open().status().message()), HasSubstr("another devbrokerd"));
  EXPECT_FALSE(Store::Open(folder_, "simulated.db", {}, recovered_).ok());
}

TEST_F(StateFileTest, ANewerFormatIsRefused) {
  ASSERT_TRUE(Open().ok());
  ASSERT_TRUE(Database::Open(file_)->RunScript("PRAGMA user_version = 99").ok());
  ExpectRefusedUntouched("format version 99");
}

TEST_F(StateFileTest, AnotherProgramsDatabaseIsRefused) {
  ASSERT_TRUE(Database::Open(file_)->RunScript("CREATE TABLE recipes (name)").ok());
  ExpectRefusedUntouched("not a devbroker database");
}

TEST_F(StateFileTest, AFileThatIsNoDatabaseIsRefused) {
  std::ofstream(file_) << std::string(5000, 'x');
  ExpectRefusedUntouched("not a database");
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
  EXPECT_EQ(Database::Open(file_)->QueryInteger("SELECT count(*) FROM candidates").value(), 4);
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
