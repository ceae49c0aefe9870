// No lease can read what another left in the device's memory.

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <future>
#include <iostream>
#include <memory>
#include <vector>

#include "base/error.h"
#include "tests/conformance/service_fixture.h"

namespace devbroker::conformance {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;
constexpr uint64_t kBlock = 64 * kMiB;
// Allocators keep small and large blocks in different ways.
constexpr std::array<uint64_t, 5> kSizes = {512, 4096, 100'000, kMiB, 5 * kMiB};

class ResidueTest : public ServiceFixture {
 protected:
  Segment SegmentOf(uint64_t secret, uint64_t bytes) {
    const Segment segment = NewSegment(bytes);
    std::ranges::fill(segment.As<uint64_t>(), secret);
    return segment;
  }

  // An integrated GPU's memory is the host's, which is not the test's to fill.
  bool HostIsHalfFull() const { return sysconf(_SC_AVPHYS_PAGES) < free_pages_at_start_ / 2; }

  // A lease from start to end. It leaves buffers, a freed one, a kept result and working memory.
  void RunLease(uint64_t secret) {
    const uint64_t context = Open(2);
    uint64_t buffer = 0;
    for (const uint64_t bytes : kSizes) {
      ASSERT_OK(StatusOf(Call({context}, WriteOf(++buffer, SegmentOf(secret, bytes)))));
    }
    const Segment input = SegmentOf(secret, 100'000);
    ASSERT_OK(StatusOf(Call({context, 1}, Into(NewSegment(kMiB), NonzeroOf(input)))));
    ASSERT_OK(StatusOf(Call({context, 1}, KeptAs(++buffer, kMiB, NonzeroOf(input)))));
    Free(context, 2);
    Close(context);
  }

  // Takes these blocks as a new lease would, writes nothing, and counts the secret's words in them.
  // It stops early if the device is full.
  absl::StatusOr<uint64_t> CountInNewMemory(uint64_t secret, const std::vector<uint64_t>& sizes) {
    std::vector<std::unique_ptr<hal::Buffer>> held;
    std::vector<uint64_t> words;
    uint64_t found = 0;
    for (const uint64_t bytes : sizes) {
      absl::StatusOr<std::unique_ptr<hal::Buffer>> block = context().Allocate(bytes);
      if (!held.empty() && HasReason(block.status(), reason::kDeviceOutOfMemory)) break;
      RETURN_IF_ERROR(block.status());
      // A block is filled whole, so the start of a large one tells as much as all of it.
      words.resize(std::min(bytes, kSizes.back()) / sizeof(uint64_t));
      RETURN_IF_ERROR(queue().Read({block->get()}, std::as_writable_bytes(std::span(words))));
      found += std::ranges::count(words, secret);
      held.push_back(*std::move(block));
      if (bytes >= kBlock && HostIsHalfFull()) break;
    }
    return found;
  }

  // The same for several blocks of each size that RunLease() uses. It runs on a new thread, as a
  // new context does, since malloc hands an ended thread's memory to the next that starts.
  absl::StatusOr<uint64_t> CountAsNextLease(uint64_t secret) {
    std::vector<uint64_t> sizes;
    for (int round = 0; round < 8; ++round) sizes.insert(sizes.end(), kSizes.begin(), kSizes.end());
    return std::async(std::launch::async, [&] { return CountInNewMemory(secret, sizes); }).get();
  }

  // Dies by SIGKILL, with `blocks` of the device full of the secret, or as many as fit.
  void FillAndDie(uint64_t secret, const std::vector<uint64_t>& blocks) {
    SetBudget(device().info().memory_bytes);
    const uint64_t context = Open(1);
    const Segment data = SegmentOf(secret, blocks.front());
    for (uint64_t buffer = 1; buffer <= blocks.size(); ++buffer) {
      const absl::Status written = StatusOf(Call({context}, WriteOf(buffer, data)));
      if (buffer > 1 && HasReason(written, reason::kDeviceOutOfMemory)) break;
      ASSERT_OK(written);
      if (HostIsHalfFull()) break;
    }
    std::cerr << "filled\n";
    std::raise(SIGKILL);
  }

 private:
  const long free_pages_at_start_ = sysconf(_SC_AVPHYS_PAGES);
};

TEST_F(ResidueTest, EveryByteIsZeroWhenItGoesBackToTheDevice) {
  meter().StartAudit();
  RunLease(0x1111'2222'3333'4444);
  const Meter::Reading reading = meter().Read();
  EXPECT_EQ(reading.bytes, 0U);
  EXPECT_GT(reading.audited_bytes, 6 * kMiB);
  EXPECT_EQ(reading.dirty_bytes, 0U);
}

TEST_F(ResidueTest, TheAuditCatchesADriverThatDoesNotClear) {
  meter().StartAudit();
  meter().BreakClearing();
  RunLease(0x5555'6666'7777'8888);
  EXPECT_GT(meter().Read().dirty_bytes, 6 * kMiB);
}

TEST_F(ResidueTest, NewMemoryHasNothingOfTheLastLease) {
  constexpr uint64_t kSecret = 0x5ec2'e75e'c2e7'0001;
  RunLease(kSecret);
  ASSERT_OK_AND_ASSIGN(const uint64_t found, CountAsNextLease(kSecret));
  EXPECT_EQ(found, 0U);

  // How much of uncleared memory comes back is up to the allocator.
  meter().BreakClearing();
  RunLease(~kSecret);
  ASSERT_OK_AND_ASSIGN(const uint64_t leaked, CountAsNextLease(~kSecret));
  if (leaked == 0) GTEST_SKIP() << "This allocator hides a leak, so only the audit can tell.";
}

// Nothing clears this memory but the system, or the vendor's kernel driver.
TEST_F(ResidueTest, NewMemoryHasNothingOfADriverThatWasKilled) {
  constexpr uint64_t kSecret = 0x5ec2'e75e'c2e7'0002;
  // Two lots of three quarters of a device overlap. The host's memory, which an emulated device
  // uses too, is cleared by the system.
  const bool is_host = device().info().type == hal::DeviceType::kCpu ||
                       std::ranges::count(device().info().aspects, std::string("emulated")) > 0;
  const std::vector<uint64_t> blocks(is_host ? 2 : device().info().memory_bytes / 4 * 3 / kBlock,
                                     kBlock);
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new run of this program, not just a fork.
  ASSERT_EXIT(FillAndDie(kSecret, blocks), testing::KilledBySignal(SIGKILL), "filled");
  ASSERT_OK_AND_ASSIGN(const uint64_t found, CountInNewMemory(kSecret, blocks));
  EXPECT_EQ(found, 0U);
}

}  // namespace
}  // namespace devbroker::conformance
