// What is refused, and how an older format is backed up and migrated.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <sstream>

#include "tests/faults/faulty_disk.h"
#include "tests/unit/store/store_fixture.h"

namespace devbroker::server {
namespace {

using faults::Fault;
using faults::FaultyDisk;
using std::filesystem::path;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

std::string BytesIn(const path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

class StateFileTest : public StoreTest {
 protected:
  // Runs `sql`, then leaves the files as a crash would: the log has not been emptied.
  void RunAndCrash(const std::string& sql) {
    std::map<path, std::string> files;
    {
      Database database = Database::Open(file_).value();
      ASSERT_EQ(database.RunScript(sql.c_str()), absl::OkStatus());
      files = Files();
    }
    for (const auto& [file, bytes] : files) std::ofstream(file, std::ios::binary) << bytes;
  }

  void MakeFormat(int version) {
    const std::string dump = BytesIn(absl::StrCat(DUMPS, "/format_", version, ".sql"));
    ASSERT_EQ(Database::Open(file_)->RunScript(dump.c_str()), absl::OkStatus());
  }

  void MakeCurrent() {
    const std::unique_ptr<Store> store = Open().value();
    ASSERT_TRUE(Grant(*store, LeaseWith(1), DecisionAmong(1, 500)).ok());
    ASSERT_TRUE(Grant(*store, LeaseWith(2), DecisionAmong(2)).ok());
  }

  void Clear() {
    for (const auto& [file, bytes] : Files()) std::filesystem::remove(file);
  }

  std::map<path, std::string> Files() const {
    std::map<path, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
      if (entry.path().filename() != "lock") files[entry.path()] = BytesIn(entry.path());
    }
    return files;
  }

  std::string Refusal() { return std::string(Open().status().message()); }

  void ExpectRefusedUntouched(const char* cause) {
    const std::map<path, std::string> before = Files();
    EXPECT_THAT(Refusal(), AllOf(HasSubstr(cause), HasSubstr("state.db")));
    EXPECT_TRUE(Files() == before) << "the files have changed";
  }

  static int64_t Ask(const path& file, const char* sql) {
    return Database::Open(file, Database::Access::kInspect)->QueryInteger(sql).value();
  }

  const path log_ = folder_ / "state.db-wal";
  const path backup_ = folder_ / "state.db.v1.backup";
};

TEST_F(StateFileTest, ANewerFormatIsRefused) {
  MakeCurrent();
  RunAndCrash("PRAGMA user_version = 99");
  ExpectRefusedUntouched("format version 99");
  ASSERT_TRUE(Database::Open(file_)->RunScript("PRAGMA wal_checkpoint").ok());
  ASSERT_FALSE(std::filesystem::exists(log_));
  ExpectRefusedUntouched("format version 99");
}

TEST_F(StateFileTest, AnotherProgramsDatabaseIsRefused) {
  RunAndCrash("CREATE TABLE recipes (name)");
  ExpectRefusedUntouched("not a devbroker database");
  RunAndCrash("PRAGMA journal_mode = WAL; INSERT INTO recipes VALUES ('soup')");
  ExpectRefusedUntouched("not a devbroker database");
}

TEST_F(StateFileTest, AFileThatIsNoDatabaseIsRefused) {
  std::ofstream(file_) << std::string(5000, 'x');
  ExpectRefusedUntouched("not a database");
}

TEST_F(StateFileTest, AFileThatIsCutShortOrMissingBesideItsLogIsRefused) {
  MakeCurrent();
  for (const bool has_log : {false, true}) {
    if (has_log) RunAndCrash("UPDATE leases SET owner = 'bob'");
    const std::string whole = BytesIn(file_);
    for (const size_t size : {whole.size() - 100, whole.size() - 4096, 4096UL, 100UL, 0UL}) {
      if (has_log && size == whole.size() - 100) continue;  // A crash can leave that.
      SCOPED_TRACE(size);
      std::filesystem::resize_file(file_, size);
      ExpectRefusedUntouched("damaged");
    }
    std::ofstream(file_, std::ios::binary) << whole;
  }
  std::filesystem::remove(file_);
  ExpectRefusedUntouched("only its -wal file");
}

TEST_F(StateFileTest, ADamagedPageOfAnyTableIsRefused) {
  MakeCurrent();
  const std::string whole = BytesIn(file_);
  for (int64_t page = Ask(file_, "SELECT max(rootpage) FROM sqlite_schema"); page > 0; --page) {
    SCOPED_TRACE(page);
    std::string bytes = whole;
    std::ofstream(file_, std::ios::binary) << bytes.replace((page - 1) * 4096, 4096, 4096, 'x');
    ExpectRefusedUntouched("damaged");
  }
}

TEST_F(StateFileTest, NonsenseRowsAreRefusedInEitherFormat) {
  const std::map<const char*, const char*> cases = {
      {"DELETE FROM counters", "fencing counter"},
      {"UPDATE counters SET value = 1", "fencing counter"},
      {"UPDATE counters SET value = 9223372036854775807", "out of range"},
      {"UPDATE leases SET id = 'twin'", "two leases have the id twin"},
      {"UPDATE leases SET ttl_micros = -5", "impossible token or TTL"},
      {"UPDATE leases SET end_reason = 3 WHERE end_time IS NULL", "impossible end"},
      {"UPDATE leases SET end_reason = 77 WHERE fencing_token = 1", "impossible end"},
      {"DELETE FROM partitions WHERE lease = 1", "has no partition"},
      {"INSERT INTO labels VALUES (99, 'a', 'b')", "belongs to no lease"},
      {"UPDATE partitions SET memory_bytes = -1", "impossible budget"},
      {"UPDATE partitions SET compute_enforcement = 9", "or isolation"},
      {"UPDATE partitions SET units = '1,x'", "has the units '1,x'"},
      {"UPDATE partitions SET units = '1,2,1'", "has the units '1,2,1'"},
      {"DROP TABLE labels", "no column labels."},
  };
  for (const auto& [sql, cause] : cases) {
    for (const bool current : {false, true}) {
      SCOPED_TRACE(absl::StrCat(sql, current ? "" : ", in format 1"));
      Clear();
      current ? MakeCurrent() : MakeFormat(1);
      RunAndCrash(sql);
      ExpectRefusedUntouched(cause);
    }
  }
}

TEST_F(StateFileTest, NonsenseInTheLaterColumnsIsRefused) {
  const std::map<const char*, const char*> cases = {
      {"UPDATE leases SET start_instant = -1", "impossible times"},
      {"UPDATE leases SET use = 3", "impossible use"},
      {"UPDATE leases SET occupants = '7,me'", "or occupant"},
      {"UPDATE partitions SET device_units = -1", "impossible device"},
      {"INSERT INTO usage VALUES (1, 0, 0, 'ann', 'g', 2, 5, 5, 1)", "usage of g is impossible"},
  };
  for (const auto& [sql, cause] : cases) {
    SCOPED_TRACE(sql);
    Clear();
    MakeCurrent();
    RunAndCrash(sql);
    ExpectRefusedUntouched(cause);
  }
}

TEST_F(StateFileTest, AFolderMayHaveAnyName) {
  const path folder = folder_ / "new" / "a?b#c%41 d";
  Store::Open(folder, "state.db", {}, recovered_).value()->Record(DecisionAmong(1));
  EXPECT_THAT(Ids(*Store::Open(folder, "state.db", {}, recovered_).value()), ElementsAre(1));
  EXPECT_TRUE(std::filesystem::exists(folder / "state.db"));
}

TEST_F(StateFileTest, Format1IsMigratedWithAllThatItHolds) {
  MakeFormat(1);
  RunAndCrash("UPDATE candidates SET reason = 'größe: 1:' WHERE decision = 1 AND position = 2");
  const std::unique_ptr<Store> store = Open().value();
  ASSERT_THAT(RecoveredLeases(), ElementsAre("1", "2", "4 ended", "3 ended"));
  EXPECT_EQ(recovered_.last_fencing_token, 4);
  const LeaseRecord& lease = recovered_.leases[0];
  EXPECT_EQ(lease.request_id, "train-7");
  EXPECT_EQ(lease.ttl, absl::Hours(1));
  EXPECT_EQ(lease.use, LeaseUse::kJobs);
  EXPECT_THAT(lease.labels,
              ElementsAre(FieldsAre("note", "größe \"8\""), FieldsAre("team", "vision")));
  EXPECT_THAT(lease.partitions.at(0).resources.units, ElementsAre(0, 1, 2));
  EXPECT_THAT(lease.tenure, FieldsAre("", Instant(), std::nullopt));
  EXPECT_EQ(recovered_.leases[1].partitions.size(), 2);
  EXPECT_EQ(recovered_.leases[2].end->reason, EndReason::kExpired);

  const std::vector<Decision> decisions = Find(*store, {.limit = 100});
  ASSERT_EQ(decisions.size(), 7);
  for (const Decision& decision : decisions) EXPECT_EQ(decision.candidates.size(), 3);
  const auto terms = ElementsAre(FieldsAre("kernels", 1000), FieldsAre("type match", 1000));
  EXPECT_THAT(decisions.back().candidates,
              ElementsAre(FieldsAre("gpu0", 2000, "", terms), FieldsAre("gpu1", 2000, "", terms),
                          FieldsAre("host", -1, "größe: 1:", ElementsAre())));
  EXPECT_TRUE(Grant(*store, LeaseWith(5), DecisionAmong(8)).ok());
}

TEST_F(StateFileTest, Format2IsMigratedAndItsLeasesCountOnceTheirDeviceIsKnown) {
  MakeFormat(2);
  const std::unique_ptr<Store> store = Open().value();
  EXPECT_EQ(Ask(folder_ / "state.db.v2.backup", "PRAGMA user_version"), 2);
  ASSERT_THAT(RecoveredLeases(), ElementsAre("1", "2 ended"));
  const LeaseRecord& lease = recovered_.leases[0];
  EXPECT_EQ(lease.use, LeaseUse::kJobs);
  EXPECT_EQ(lease.priority, 3);
  EXPECT_THAT(lease.occupants, ElementsAre());
  EXPECT_EQ(recovered_.devices.size(), 1);
  EXPECT_EQ(recovered_.alive_time, absl::FromUnixMicros(1'798'226'788'707'298));  // The last end.
  EXPECT_EQ(Find(*store, {.limit = 100}).size(), 2);

  store->SetDeviceSize("gpu0", 8, hal::DeviceType::kGpu);
  Awaited<std::vector<Usage>> usage;
  store->FindUsage({.now = lease.create_time + absl::Hours(4)}, usage.callback());
  EXPECT_THAT(usage.Get().value(),
              ElementsAre(FieldsAre("root", "gpu0", hal::DeviceType::kGpu, 1)));
}

TEST_F(StateFileTest, Format3IsMigratedAndThenKeepsTokens) {
  MakeFormat(3);
  std::unique_ptr<Store> store = Open().value();
  EXPECT_EQ(Ask(folder_ / "state.db.v3.backup", "PRAGMA user_version"), 3);
  ASSERT_THAT(RecoveredLeases(), ElementsAre("1", "2 ended"));
  EXPECT_EQ(recovered_.leases[0].use, LeaseUse::kProgram);
  EXPECT_EQ(recovered_.devices.size(), 1);
  EXPECT_EQ(Find(*store, {.limit = 100}).size(), 2);

  store->AddToken({.id = "token-1", .hash = std::string(64, 'a'), .owner = "ada"}, nullptr);
  store.reset();
  store = Open().value();
  ASSERT_EQ(recovered_.tokens.size(), 1);
  EXPECT_EQ(recovered_.tokens[0].owner, "ada");
}

TEST_F(StateFileTest, TheBackupHasWhatOnlyTheLogHadAndReplacesNoOther) {
  MakeFormat(1);
  RunAndCrash("INSERT INTO labels VALUES (2, 'only in', 'the log')");
  std::ofstream(backup_) << "an earlier backup";
  ASSERT_TRUE(Open().ok());
  ASSERT_TRUE(Open().ok());
  const path second = folder_ / "state.db.v1.backup.2";
  EXPECT_EQ(Files().size(), 3);
  EXPECT_EQ(BytesIn(backup_), "an earlier backup");
  EXPECT_EQ(Ask(second, "PRAGMA user_version"), 1);
  EXPECT_EQ(Ask(second, "SELECT count(*) FROM labels"), 3);
  EXPECT_EQ(Ask(second, "SELECT count(*) FROM candidates"), 21);
  EXPECT_EQ(Ask(file_, "PRAGMA user_version"), 4);
}

TEST_F(StateFileTest, NothingIsMigratedWithoutABackup) {
  MakeFormat(1);
  const auto fault = [](std::string_view file) {
    return file.find("state.db") == std::string_view::npos ? Fault::kFull : Fault::kNone;
  };
  const FaultyDisk disk({fault}, 1);
  ExpectRefusedUntouched("can't be backed up");
  EXPECT_THAT(Refusal(), HasSubstr("disk is full"));
}

TEST_F(StateFileTest, AMigrationThatFailsChangesNothingAndLeavesOneBackup) {
  MakeFormat(1);
  const std::string before = BytesIn(file_);
  {
    const auto fault = [](std::string_view file) {
      return file.ends_with("state.db-wal") ? Fault::kWriteError : Fault::kNone;
    };
    const FaultyDisk disk({fault}, 1);
    for (int start = 0; start < 2; ++start) {
      EXPECT_THAT(Refusal(), AllOf(HasSubstr("can't be migrated"), HasSubstr("I/O error")));
    }
  }
  EXPECT_TRUE(BytesIn(file_) == before);
  EXPECT_EQ(Files().size(), 2);
  ASSERT_TRUE(Open().ok());
  EXPECT_EQ(recovered_.leases.size(), 4);
}

}  // namespace
}  // namespace devbroker::server
