#include "server/jobs/host_memory.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr absl::Duration kIdleTime = absl::Seconds(10);

// Sizes come in classes, eight to each doubling, so that a segment is likely to be wanted again.
uint64_t SizeClass(uint64_t bytes) {
  const uint64_t step = std::max(std::bit_floor(bytes) / 8, uint64_t{64} << 10);
  return std::max((bytes + step - 1) / step, uint64_t{1}) * step;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Segment>> HostMemory::Take(const std::string& owner,
                                                          uint64_t bytes) {
  std::unique_ptr<Segment> segment;
  uint64_t size = 0;
  {
    std::list<Idle> leaving;
    const MutexLock lock(mutex_);
    Account& account = accounts_[owner];
    const uint64_t room = quota_ - account.used_bytes;
    if (bytes > room) {
      return MakeError(reason::kLimitExceeded,
                       absl::StrCat("this needs ", FormatBytes(bytes), " of host memory, and ",
                                    Quote(owner), " has ", FormatBytes(room), " left of ",
                                    FormatBytes(quota_), " (the daemon's memory.host_quota)"),
                       {{"needed_bytes", absl::StrCat(bytes)}, {"free_bytes", absl::StrCat(room)}});
    }
    size = std::min(SizeClass(bytes), room);
    account.used_bytes += size;
    // The most recently used is the warmest.
    const auto fit =
        std::find_if(account.idle.rbegin(), account.idle.rend(),
                     [&](const Idle& idle) { return idle.segment->memory().size() == size; });
    if (fit != account.idle.rend()) {
      segment = std::move(fit->segment);
      account.idle.erase(std::next(fit).base());
      account.idle_bytes -= size;
    }
    while (account.used_bytes + account.idle_bytes > quota_) EvictOldest(account, leaving);
  }
  if (segment == nullptr) {
    absl::StatusOr<std::unique_ptr<Segment>> fresh = Segment::Create(size);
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

uint64_t HostMemory::Room(const std::string& owner) {
  const MutexLock lock(mutex_);
  const auto account = accounts_.find(owner);
  return quota_ - (account == accounts_.end() ? 0 : account->second.used_bytes);
}

void HostMemory::GiveBack(const std::string& owner, uint64_t bytes,
                          std::unique_ptr<Segment> segment) {
  const MutexLock lock(mutex_);
  Account& account = accounts_[owner];
  account.used_bytes -= bytes;
  if (segment == nullptr) return;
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
  account.idle_bytes -= account.idle.front().segment->memory().size();
  leaving.splice(leaving.end(), account.idle, account.idle.begin());
}

}  // namespace devbroker::server
