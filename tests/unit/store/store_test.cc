#include "server/store/store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>

#include "tests/unit/server/fixtures.h"

namespace devbroker::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class StoreTest : public FolderTest {
 protected:
  absl::StatusOr<std::unique_ptr<Store>> Open(uint64_t keep = 100) {
    return Store::Open(folder_, keep, recovered_);
  }

  std::string FileBytes() const {
    std::ifstream in(file_, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }

  void ExpectRefusedUntouched(const char* cause) {
    const std::string before = FileBytes();
    EXPECT_THAT(std::string(Open().status().message()), HasSubstr(cause));
    EXPECT_EQ(FileBytes(), before);
  }

  static std::vector<uint64_t> Ids(Store& store, DecisionQuery query) {
    query.limit = 100;
    Awaited<std::vector<Decision>> found;
    store.FindDecisions(std::move(query), found.callback());
    const std::vector<Decision> decisions = found.Get().value();
    std::vector<uint64_t> ids;
    ids.reserve(decisions.size());
    for (const Decision& decision : decisions) ids.push_back(decision.id);
    return ids;
  }

  const std::filesystem::path file_ = folder_ / "state.db";
  Recovered recovered_;
};

TEST_F(StoreTest, ASecondDaemonIsRefused) {
  const std::unique_ptr<Store> first = Open().value();
  EXPECT_THAT(std::string(Open().status().message()), HasSubstr("another devbrokerd"));
}

TEST_F(StoreTest, ANewerFormatIsRefused) {
  ASSERT_TRUE(Open().ok());
  ASSERT_TRUE(Database::Open(file_)->RunScript("PRAGMA user_version = 99").ok());
  ExpectRefusedUntouched("format version 99");
}

TEST_F(StoreTest, AnotherProgramsDatabaseIsRefused) {
  ASSERT_TRUE(Database::Open(file_)->RunScript("CREATE TABLE recipes (name)").ok());
  ExpectRefusedUntouched("not a devbroker database");
}

TEST_F(StoreTest, AFileThatIsNoDatabaseIsRefused) {
  std::ofstream(file_) << std::string(5000, 'x');
  ExpectRefusedUntouched("not a database");
}

TEST_F(StoreTest, DecisionsAreFilteredAndOldOnesDropped) {
  const std::string hostile = "x'); DROP TABLE decisions; --";
  {
    const std::unique_ptr<Store> store = Open(/*keep=*/4).value();
    for (uint64_t id = 1; id <= 6; ++id) {
      store->Record({.id = id,
                     .time = absl::FromUnixSeconds(static_cast<int64_t>(id)),
                     .owner = id == 4 ? hostile : "ann",
                     .selected = id % 2 == 0 ? "cuda-a" : "",
                     .candidates = {Rejected("cuda-b", "busy")}});
    }
  }
  const std::unique_ptr<Store> store = Open().value();
  EXPECT_EQ(recovered_.last_decision_id, 6);
  EXPECT_THAT(Ids(*store, {}), ElementsAre(6, 5, 4, 3));
  EXPECT_THAT(Ids(*store, {.max_id = 4}), ElementsAre(4, 3));
  EXPECT_THAT(Ids(*store, {.since = absl::FromUnixSeconds(4), .until = absl::FromUnixSeconds(6)}),
              ElementsAre(5, 4));
  EXPECT_THAT(Ids(*store, {.owner = hostile}), ElementsAre(4));
  EXPECT_THAT(Ids(*store, {.selected = "cuda-a"}), ElementsAre(6, 4));
  EXPECT_THAT(Ids(*store, {.refused = true}), ElementsAre(5, 3));
  EXPECT_EQ(Database::Open(file_)->QueryInteger("SELECT count(*) FROM candidates").value(), 4);
}

}  // namespace

}  // namespace devbroker::server
