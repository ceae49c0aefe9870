// The frames that `top` draws.

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/operator/top_frame.h"
#include "client/cli/text_width.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace devbroker::cli {
namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr int64_t kNow = 1'800'000'000;
constexpr uint64_t kGiB = uint64_t{1} << 30;

class TopTest : public ::testing::Test {
 protected:
  v1::Device& AddDevice(const std::string& id, uint32_t units, uint32_t first_unit = 0) {
    v1::Device& device = *snapshot_.inventory.add_devices();
    device.set_id(id);
    device.set_name("Card");
    device.set_state(v1::DEVICE_STATE_READY);
    device.set_units(units);
    device.set_free_units(units);
    device.set_leasable_memory_bytes(units * kGiB);
    device.set_free_memory_bytes(units * kGiB);
    for (uint32_t i = 0; i < units; ++i) device.add_unit_ids(first_unit + i);
    return device;
  }

  v1::Lease& AddLease(const std::string& owner, v1::Device& device, uint32_t first,
                      uint32_t count) {
    v1::Lease& lease = snapshot_.leases.emplace_back();
    lease.set_id(absl::StrCat("lease-", snapshot_.leases.size()));
    lease.set_owner(owner);
    lease.mutable_last_use_time()->set_seconds(kNow);
    v1::Partition& partition = *lease.add_partitions();
    partition.set_device(device.id());
    partition.set_memory_bytes(count * kGiB);
    for (uint32_t i = 0; i < count; ++i) partition.add_units(first + i);
    device.set_free_units(device.free_units() - count);
    device.set_free_memory_bytes(device.free_memory_bytes() - count * kGiB);
    return lease;
  }

  void AddWaiter(const std::string& owner) {
    v1::Waiter& waiter = snapshot_.waiters.emplace_back();
    waiter.set_position(snapshot_.waiters.size());
    waiter.set_owner(owner);
    waiter.mutable_arrival_time()->set_seconds(kNow - 75);
    waiter.set_request("a whole gpu");
    waiter.set_reason("all are busy");
  }

  void AddProcess(const std::string& name, const std::string& lease) {
    v1::DeviceProcess& process = *snapshot_.processes.add_processes();
    process.set_device("gpu0");
    process.set_pid(4242);
    process.set_user("eve");
    process.set_name(name);
    process.set_memory_bytes(kGiB);
    process.set_lease_id(lease);
  }

  std::vector<std::string> Lines(const View& view = {}) { return DrawTop(snapshot_, view).lines; }
  std::string Text(const View& view = {}) { return absl::StrJoin(Lines(view), "\n"); }

  Snapshot snapshot_{.time = absl::FromUnixSeconds(kNow)};
};

TEST_F(TopTest, ShowsHoldersWaitersAndProcessesWithNoLease) {
  v1::Device& gpu = AddDevice("gpu0", 8);
  (*AddLease("ada", gpu, 0, 2).mutable_labels())["job"] = "train";
  AddLease("bo", gpu, 4, 1).mutable_last_use_time()->set_seconds(kNow - 3 * 3600 - 420);
  AddWaiter("cy");
  AddProcess("python", "lease-1");
  AddProcess("python", "lease-1");
  AddProcess("miner", "");
  (*snapshot_.processes.mutable_busy_percent())["gpu0"] = 87;
  (*snapshot_.processes.mutable_blind_drivers())["hip"] = "no library";
  EXPECT_THAT(Text(), StartsWith("1 device, 2 leases, 1 waiting, 1 process with no lease at "));
  EXPECT_THAT(Text(), EndsWith(R"(

DEVICE  NAME  STATE  HELD  MEMORY   BUSY  UNITS
gpu0    Card  ready  3/8   3/8 GiB  87%   AAAAAAAA........BBBB............

   HOLDER  DEVICE  UNITS  MEMORY  USED   IDLE    LEASE    LABELS
A  ada     gpu0    2      2 GiB   2 GiB  in use  lease-1  job=train
B  bo      gpu0    1      1 GiB   -      3h07m   lease-2  -

#  WAITING  FOR    PRIORITY  REQUEST      REASON
1  cy       1m15s  0         a whole gpu  all are busy

NO LEASE  USER  DEVICE  MEMORY  PROGRAM
pid 4242  eve   gpu0    1 GiB   miner

NOTES
Processes on hip devices are not shown: no library)"));
}

TEST_F(TopTest, TellsFreeUnitsFromClosedAndOtherwiseHeldOnes) {
  v1::Device& part = AddDevice("part", 4, /*first_unit=*/16);
  AddLease("ada", part, 17, 1);
  part.set_free_units(2);
  EXPECT_THAT(Lines(), Contains(EndsWith(" --------AAAAAAAA................")));
  part.set_state(v1::DEVICE_STATE_CORDONED);
  EXPECT_THAT(Lines(), Contains(EndsWith(" --------AAAAAAAAxxxxxxxxxxxxxxxx")));
  EXPECT_THAT(Text(), StartsWith("1 device (1 not ready)"));
}

TEST_F(TopTest, AnEndingLeaseIsStillAHolder) {
  AddLease("ada", AddDevice("gpu0", 8), 0, 2).set_state(v1::LEASE_STATE_ENDING);
  EXPECT_THAT(Lines(), Contains(ContainsRegex("ada .* ending")));
}

TEST_F(TopTest, ASmallLeaseShowsInAShrunkenMap) {
  AddLease("ada", AddDevice("gpu0", 4096), 2049, 1);
  EXPECT_THAT(Lines({.columns = 20}), Contains("gpu0    ......A....."));
}

TEST_F(TopTest, LeasesOnOneDeviceShareNoLetter) {
  v1::Device& gpu = AddDevice("gpu0", 64);
  v1::Device& other = AddDevice("gpu1", 4096);
  for (uint32_t i = 0; i < 64; ++i) {
    AddLease("ada", gpu, i, 1);
    for (uint32_t j = 0; j < 9; ++j) AddLease("bo", other, i * 9 + j, 1);
  }
  const std::string row = Lines()[3];
  const std::string map = row.substr(row.rfind(' ') + 1);
  ASSERT_EQ(map.size(), 256);
  EXPECT_EQ(std::set(map.begin(), map.end()).size(), 51);
  EXPECT_EQ(std::ranges::count(map, '#'), 4 * 14);
}

TEST_F(TopTest, FitsEveryScreenAndLetsNoControlCharacterThrough) {
  const std::string hostile =
      "\x1b[2J\r\n\xff\xe2\x80\xae\u65e5\u672c\u8a9ee\u0301" + std::string(300, 'w');
  for (int i = 0; i < 12; ++i) {
    v1::Device& device = AddDevice(absl::StrCat(hostile, i), 66);
    device.set_name(hostile);
    device.set_state_reason(hostile);
    (*AddLease("\u65e5\u672c\u8a9e\u65e5\u672c\u8a9e", device, i, 3).mutable_labels())[hostile] =
        hostile;
    AddWaiter(hostile);
    AddProcess(hostile, "");
  }
  for (const size_t columns : {1, 2, 9, 12, 20, 39, 40, 80, 133, 500}) {
    for (const size_t lines : {1, 2, 3, 4, 7, 10, 24, 30, 100}) {
      const bool utf8 = (columns + lines) % 2 == 0;
      const std::vector<std::string> frame = Lines({.columns = columns,
                                                    .lines = lines,
                                                    .style = {.utf8 = utf8},
                                                    .scroll = lines % 5,
                                                    .trouble = lines % 3 == 0 ? hostile : ""});
      EXPECT_LE(frame.size(), lines);
      for (const std::string& line : frame) {
        EXPECT_LE(WidthOf(line), columns) << line;
        EXPECT_TRUE(std::ranges::none_of(line, absl::ascii_iscntrl)) << line;
        EXPECT_TRUE(utf8 || std::ranges::all_of(line, absl::ascii_isascii)) << line;
        EXPECT_THAT(line, Not(HasSubstr("\xe2\x80\xae")));
      }
    }
  }
}

TEST_F(TopTest, ColourAddsNothingThatPlainTextLacks) {
  AddLease("ada", AddDevice("gpu0", 8), 0, 2);
  AddProcess("miner", "");
  const std::string painted = Text({.style = {.colour = true}});
  EXPECT_THAT(painted, ContainsRegex("mA+\x1b"));
  std::string stripped = painted;
  for (size_t at = 0; (at = stripped.find('\x1b')) != std::string::npos;) {
    stripped.erase(at, stripped.find('m', at) + 1 - at);
  }
  EXPECT_EQ(stripped, Text());
}

TEST_F(TopTest, AnOrdinaryScreenHasAllEightGpusAndSomeOfEachList) {
  for (int i = 0; i < 8; ++i) {
    v1::Device& gpu = AddDevice(absl::StrCat("cuda-5f3a77c0-1b2c-4d5e-8f90-a1b2c3d4e5f", i), 66);
    for (uint32_t unit = 0; unit < 40; ++unit) AddLease("ada", gpu, unit, 1);
    AddWaiter("cy");
  }
  AddProcess("miner", "");
  const std::string text = Text({.columns = 80, .lines = 24});
  for (int i = 0; i < 8; ++i) EXPECT_THAT(text, HasSubstr(absl::StrCat("e5f", i, "  ready")));
  for (const char* part : {"of 320 partitions)", "of 8 waiting)", "miner", "arrows scroll"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
}

TEST_F(TopTest, PagingReachesEachOfAThousandDevices) {
  for (int i = 0; i < 1000; ++i) AddDevice(absl::StrCat("gpu", i), 4);
  View view{.columns = 60, .lines = 50};
  std::set<std::string> seen;
  for (bool last = false; !last;) {
    const Frame frame = DrawTop(snapshot_, view);
    for (const std::string& line : frame.lines) {
      if (absl::StartsWith(line, "gpu")) seen.insert(line);
    }
    last = view.scroll >= frame.last_scroll;
    view.scroll += frame.page;
  }
  EXPECT_EQ(seen.size(), 1000);
}

TEST(TextWidthTest, CutsBetweenCharacters) {
  EXPECT_EQ(WidthOf("a\u65e5e\u0301"), 4);
  EXPECT_EQ(HeadOf("a\u65e5\u672c", 4), "a\u65e5");
  EXPECT_EQ(TailOf("\u65e5\u672ca", 4), "\u672ca");
}

}  // namespace
}  // namespace devbroker::cli
