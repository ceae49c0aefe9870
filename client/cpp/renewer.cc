#include "client/cpp/renewer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "base/mutex.h"
#include "client/cpp/messages.h"

namespace devbroker::internal {
namespace {

constexpr int kRenewalsPerTtl = 3;
constexpr absl::Duration kLongestPeriod = absl::Hours(1);
constexpr absl::Duration kLongestRetryPause = absl::Seconds(1);
// A renewal's timeout is also the longest that the destructor waits for a stuck daemon.
constexpr absl::Duration kLeastPatience = absl::Seconds(1);
constexpr absl::Duration kMostPatience = absl::Seconds(5);
// Keeps sums of time points and TTLs far from overflow.
constexpr absl::Duration kLongestTtl = absl::Hours(24 * 365);

// Whether asking again can't help.
bool IsFinal(const absl::Status& status) {
  return MeansLeaseIsGone(status) || HasReason(status, reason::kNotAllowed) ||
         HasReason(status, reason::kUnauthenticated);
}

Renewer::Clock::time_point After(Renewer::Clock::time_point time, absl::Duration duration) {
  return time + absl::ToChronoNanoseconds(std::min(duration, kLongestTtl));
}

}  // namespace

struct Renewer::State {
  explicit State(Options given)
      : options(std::move(given)), held_until(After(options.granted, options.ttl)) {}

  // Returns false if the Renewer is stopped first, or the lease is lost.
  bool SleepUntil(Clock::time_point time) {
    const MutexLock lock(mutex);
    while (!stopped && !hurried && !IsFinal(last_result) && wake.WaitUntil(mutex, time)) {
    }
    hurried = false;
    return !stopped && !IsFinal(last_result);
  }

  // The TTL counts from `sent`, since the daemon starts it no earlier.
  void Record(const absl::Status& result, Clock::time_point sent) {
    const MutexLock lock(mutex);
    if (!IsFinal(last_result)) last_result = result;
    if (result.ok()) held_until = After(sent, options.ttl);
  }

  // OK if the Renewer has been stopped.
  absl::Status Loss() {
    const MutexLock lock(mutex);
    return stopped ? absl::OkStatus() : last_result;
  }

  void Run() {
    const absl::Duration period = std::min(options.ttl / kRenewalsPerTtl, kLongestPeriod);
    Clock::time_point next = options.renew_at_once ? Clock::now() : After(options.granted, period);
    while (SleepUntil(next)) {
      const Clock::time_point sent = Clock::now();
      const absl::Status result = options.renew(std::clamp(period, kLeastPatience, kMostPatience));
      Record(result, sent);
      next = After(sent, result.ok() ? period : std::min(period / 4, kLongestRetryPause));
    }
    if (const absl::Status why = Loss(); !why.ok() && options.on_lost) options.on_lost(why);
  }

  const Options options;
  Mutex mutex;
  Condition wake;
  bool stopped ABSL_GUARDED_BY(mutex) = false;
  bool hurried ABSL_GUARDED_BY(mutex) = false;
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

void Renewer::RenewNow() {
  const MutexLock lock(state_->mutex);
  state_->hurried = true;
  state_->wake.NotifyOne();
}

void Renewer::Lose(const absl::Status& why) {
  state_->Record(why, Clock::now());
  state_->wake.NotifyOne();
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
