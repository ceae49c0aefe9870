#include "client/cpp/renewer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "base/mutex.h"

namespace devbroker::internal {
namespace {

constexpr int kRenewalsPerTtl = 3;
constexpr absl::Duration kLongestRetryPause = absl::Seconds(1);
// A renewal's timeout is also the longest that the destructor waits for a stuck daemon.
constexpr absl::Duration kLeastPatience = absl::Seconds(1);
constexpr absl::Duration kMostPatience = absl::Seconds(5);
// Keeps sums of time points and TTLs far from overflow.
constexpr absl::Duration kLongestTtl = absl::Hours(24 * 365);

// Whether asking again can't help.
bool IsFinal(const absl::Status& status) {
  return HasReason(status, reason::kLeaseExpired) || HasReason(status, reason::kLeaseEnded) ||
         HasReason(status, reason::kLeaseNotFound) || HasReason(status, reason::kNotAllowed);
}

Renewer::Clock::time_point After(Renewer::Clock::time_point time, absl::Duration duration) {
  return time + absl::ToChronoNanoseconds(std::min(duration, kLongestTtl));
}

}  // namespace

struct Renewer::State {
  explicit State(Options given)
      : options(std::move(given)), held_until(After(options.granted, options.ttl)) {}

  // Returns false if the Renewer is stopped first.
  bool SleepUntil(Clock::time_point time) {
    const MutexLock lock(mutex);
    while (!stopped && wake.WaitUntil(mutex, time)) {
    }
    return !stopped;
  }

  // Returns false if the Renewer has been stopped. The TTL counts from `sent`, since the daemon
  // starts it no earlier.
  bool Record(const absl::Status& result, Clock::time_point sent) {
    const MutexLock lock(mutex);
    last_result = result;
    if (result.ok()) held_until = After(sent, options.ttl);
    return !stopped;
  }

  void Run() {
    const absl::Duration period = options.ttl / kRenewalsPerTtl;
    Clock::time_point next = options.renew_at_once ? Clock::now() : After(options.granted, period);
    while (SleepUntil(next)) {
      const Clock::time_point sent = Clock::now();
      const absl::Status result = options.renew(std::clamp(period, kLeastPatience, kMostPatience));
      if (!Record(result, sent)) return;
      if (IsFinal(result)) {
        if (options.on_lost) options.on_lost(result);
        return;
      }
      next = After(sent, result.ok() ? period : std::min(period / 4, kLongestRetryPause));
    }
  }

  const Options options;
  Mutex mutex;
  Condition wake;
  bool stopped ABSL_GUARDED_BY(mutex) = false;
  Clock::time_point held_until ABSL_GUARDED_BY(mutex);
  absl::Status last_result ABSL_GUARDED_BY(mutex);
};

Renewer::Renewer(Options options)
    : state_(std::make_shared<State>(std::move(options))),
      thread_([state = state_] { state->Run(); }) {}

Renewer::~Renewer() {
  {
    const MutexLock lock(state_->mutex);
    state_->stopped = true;
  }
  state_->wake.NotifyOne();
  if (thread_.get_id() == std::this_thread::get_id()) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

absl::Status Renewer::status() const {
  const MutexLock lock(state_->mutex);
  const absl::Status& last = state_->last_result;
  if (IsFinal(last)) return last;
  if (Clock::now() < state_->held_until) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(
      "the lease may have expired, since no renewal has got through for ",
      absl::FormatDuration(state_->options.ttl), last.ok() ? "" : ": ", last.message()));
}

}  // namespace devbroker::internal
