#include "server/jobs/host_memory.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr absl::Duration kIdleTime = absl::Seconds(10);
constexpr size_t kMaxSegments = 32'768;
constexpr size_t kMaxSegmentsPerOwner = 5'000;
constexpr uint64_t kGrain = uint64_t{64} << 10;

uint64_t RoundUp(uint64_t bytes, uint64_t step) {
  return std::max((bytes + step - 1) / step, uint64_t{1}) * step;
}

// Sizes come in classes, eight to each doubling, so that a segment is likely to be wanted again;
// but not when `room` is short, since the rounding would take what a window needs.
uint64_t SizeFor(uint64_t bytes, uint64_t room) {
  const uint64_t in_class = RoundUp(bytes, std::max(std::bit_floor(bytes) / 8, kGrain));
  return in_class <= room / 2 ? in_class : std::min(RoundUp(bytes, kGrain), room);
}

}  // namespace

uint64_t DefaultHostQuota(const Inventory& inventory) {
  uint64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const Device& device : inventory.all()) {
    if (device.info.type != hal::DeviceType::kCpu) continue;
    if (device.simulated() || device.parent != nullptr) continue;
    memory = std::min(memory, device.info.memory_bytes);
  }
  return memory / 2;
}

HostMemory::HostMemory(Clock& clock, uint64_t quota)
    : clock_(clock),
      quota_(quota),
      max_segments_(std::min<size_t>(kMaxSegments, sysconf(_SC_OPEN_MAX) / 3)) {}

absl::Status HostMemory::CheckCount(const Account& account) const {
  const bool own = account.used_segments >= kMaxSegmentsPerOwner;
  // An idle segment of the owner's can make way.
  if (!own && (segments_ < max_segments_ || !account.idle.empty())) return absl::OkStatus();
  return Error(reason::kLimitExceeded, own ? "one owner" : "the daemon", " can have at most ",
               own ? kMaxSegmentsPerOwner : max_segments_,
               " tensors in host memory; delete a buffer, or let queued jobs finish");
}

absl::StatusOr<std::shared_ptr<Segment>> HostMemory::Take(const std::string& owner, uint64_t bytes,
                                                          Fit fit, const std::string& client) {
  std::unique_ptr<Segment> segment;
  uint64_t size = 0;
  {
    std::list<Idle> leaving;
    const MutexLock lock(mutex_);
    Account& account = accounts_[owner];
    uint64_t room = quota_ - std::min(quota_, account.used_bytes);
    if (fit == Fit::kWindow) {
      room = std::max(room / kGrain * kGrain, kGrain);
      bytes = std::min(bytes, room);
    }
    if (bytes > room) {
      return MakeError(reason::kLimitExceeded,
                       absl::StrCat("this needs ", FormatBytes(bytes), " of host memory, and ",
                                    Quote(owner), " has ", FormatBytes(room), " left of ",
                                    FormatBytes(quota_), " (the daemon's memory.host_quota)"),
                       {{"needed_bytes", absl::StrCat(bytes)}, {"free_bytes", absl::StrCat(room)}});
    }
    if (fit == Fit::kWhole) RETURN_IF_ERROR(CheckCount(account));
    size = SizeFor(bytes, room);
    ++account.used_segments;
    account.used_bytes += size;
    // The most recently used is the warmest.
    const auto warm =
        std::find_if(account.idle.rbegin(), account.idle.rend(), [&](const Idle& idle) {
          return idle.segment->memory().size() == size && idle.segment->client() == client;
        });
    if (warm != account.idle.rend()) {
      segment = std::move(warm->segment);
      account.idle.erase(std::next(warm).base());
      account.idle_bytes -= size;
    } else {
      ++segments_;
    }
    while (!account.idle.empty() &&
           (account.used_bytes + account.idle_bytes > quota_ ||
            account.used_segments + account.idle.size() > kMaxSegmentsPerOwner ||
            segments_ > max_segments_)) {
      EvictOldest(account, leaving);
    }
  }
  if (segment == nullptr) {
    absl::StatusOr<std::unique_ptr<Segment>> fresh = Segment::Create(size, client);
    if (!fresh.ok()) {
      GiveBack(owner, size, nullptr);
      return Error(reason::kLimitExceeded, "the system refused ", FormatBytes(size),
                   " of shared memory: ", fresh.status().message());
    }
    segment = *std::move(fresh);
  }
  return std::shared_ptr<Segment>(segment.release(), [this, owner, size](Segment* done) {
    GiveBack(owner, size, std::unique_ptr<Segment>(done));
  });
}

void HostMemory::GiveBack(const std::string& owner, uint64_t bytes,
                          std::unique_ptr<Segment> segment) {
  const MutexLock lock(mutex_);
  Account& account = accounts_[owner];
  account.used_bytes -= bytes;
  --account.used_segments;
  if (segment == nullptr || segment->spoiled()) {
    --segments_;
    // Freeing a large one would hold up the caller, which may be the jobs' strand.
    if (segment != nullptr)
      clock_.RunAt(clock_.Now(), [last = std::shared_ptr(std::move(segment))] {});
    return;
  }
  account.idle_bytes += bytes;
  account.idle.push_back({std::move(segment), clock_.Now()});
  ScheduleSweep();
}

void HostMemory::ScheduleSweep() {
  if (std::exchange(sweep_scheduled_, true)) return;
  clock_.RunAt(After(clock_.Now(), kIdleTime), [this] { Sweep(); });
}

void HostMemory::Sweep() {
  std::list<Idle> leaving;
  const MutexLock lock(mutex_);
  sweep_scheduled_ = false;
  for (auto& [owner, account] : accounts_) {
    while (!account.idle.empty() && After(account.idle.front().since, kIdleTime) <= clock_.Now()) {
      EvictOldest(account, leaving);
    }
    if (!account.idle.empty()) ScheduleSweep();
  }
}

void HostMemory::EvictOldest(Account& account, std::list<Idle>& leaving) {
  --segments_;
  account.idle_bytes -= account.idle.front().segment->memory().size();
  leaving.splice(leaving.end(), account.idle, account.idle.begin());
}

}  // namespace devbroker::server
