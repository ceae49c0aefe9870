#include "server/jobs/call_trace.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

constexpr size_t kCallsToKeep = 4096;

std::string Describe(const TracedCall& call) {
  std::string text = call.name;
  const auto add = [&](const char* link, const std::string& what) {
    if (!what.empty()) absl::StrAppend(&text, link, what);
  };
  add(" ", call.detail);
  add(" of ", call.bytes > 0 ? Plural(call.bytes, "byte") : "");
  add(" of ", call.buffer_id);
  add(" in ", call.repeats > 1 ? Plural(call.repeats, "piece") : "");
  add(" on ", call.sub_device_id);
  add(" in ", call.context_id);
  add(" for ", call.job_id);
  return text;
}

}  // namespace

void CallTrace::Record(TracedCall call) {
  if (log_) spdlog::info("driver call for {}: {}", subject_, Describe(call));
  const MutexLock lock(mutex_);
  call.number = ++last_number_;
  call.time = clock_.WallNow();
  if (calls_.size() == kCallsToKeep) calls_.pop_front();
  calls_.push_back(std::move(call));
}

std::vector<TracedCall> CallTrace::List(uint64_t after_number, size_t limit) const {
  const MutexLock lock(mutex_);
  const auto first = std::ranges::upper_bound(calls_, after_number, {}, &TracedCall::number);
  return {first, first + std::min<size_t>(limit, calls_.end() - first)};
}

}  // namespace devbroker::server
