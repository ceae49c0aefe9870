#include "server/drivers/call_deadlines.h"

#include <algorithm>

namespace devbroker::server {
namespace {

// 256 TiB, or two months. No sum of such overflows, nor does the time.
uint64_t Capped(uint64_t bytes) { return std::min(bytes, uint64_t{1} << 48); }

}  // namespace

std::string CallDeadlines::Span::Length() const {
  return absl::FormatDuration(absl::Floor(absl::FromChrono(due - start), absl::Milliseconds(1)));
}

void CallDeadlines::Begin(uint64_t id, const CallWeight& weight, Instant now) {
  Load& load = lanes_[weight.lane];
  if (load.calls.empty()) load.since = now;
  load.calls.push_back(id);
  load.bytes += Capped(weight.bytes);
  load.peak_bytes = std::max(load.peak_bytes, load.bytes);
}

void CallDeadlines::End(uint64_t id, const CallWeight& weight, Instant now) {
  Load& load = lanes_.at(weight.lane);
  load.bytes -= Capped(weight.bytes);
  if (load.calls.front() == id) {
    load.since = now;
    load.peak_bytes = load.bytes;
  }
  std::erase(load.calls, id);
  if (load.calls.empty()) lanes_.erase(weight.lane);
}

std::optional<CallDeadlines::Span> CallDeadlines::Earliest(absl::Duration base) const {
  std::optional<Span> earliest;
  for (const auto& [lane, load] : lanes_) {
    const Instant due =
        After(load.since, base + kTimePerByte * static_cast<int64_t>(Capped(load.peak_bytes)));
    if (!earliest || due < earliest->due) earliest = Span{load.since, due};
  }
  return earliest;
}

}  // namespace devbroker::server
