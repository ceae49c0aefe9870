#include "client/cpp/retry.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>
#include <utility>

#include "base/error.h"

namespace devbroker::internal {
namespace {

constexpr absl::Duration kFirstPause = absl::Milliseconds(10);
constexpr absl::Duration kLongestPause = absl::Milliseconds(200);
constexpr absl::Duration kSettlingTime = absl::Seconds(5);

// Keeps the clients of a restarted daemon from all calling at once.
absl::Duration Jittered(absl::Duration pause) {
  thread_local std::minstd_rand random(std::random_device{}());
  return pause * std::uniform_real_distribution(0.5, 1.0)(random);
}

}  // namespace

absl::Duration Countdown::left() const {
  const absl::Duration passed = absl::FromChrono(std::chrono::steady_clock::now() - start_);
  return std::max(duration_ - passed, absl::ZeroDuration());
}

bool Pause(absl::Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoNanoseconds(duration),
                                         [] { return false; });
  return !stop.stop_requested();
}

Retry::Retry(Limits limits)
    : limits_(std::move(limits)), timeout_(limits_.timeout), pause_(kFirstPause) {}

bool Retry::After(const absl::Status& result) {
  if (result.ok()) return false;
  const bool away = absl::IsUnavailable(result);
  const bool passing =
      HasReason(result, reason::kLeaseUnsettled) || DetailsOf(result).contains("transient");
  if (!away && !passing) return false;
  std::optional<Countdown>& patience = away ? away_ : unsettled_;
  if (!patience) patience.emplace(away ? limits_.patience : kSettlingTime);
  if (patience->over()) return false;
  const absl::Duration pause = std::min({Jittered(pause_), patience->left(), left()});
  pause_ = std::min(pause_ * 2, kLongestPause);
  return Pause(pause, limits_.stop) && !timeout_.over();
}

void Retry::Reset() {
  away_.reset();
  unsettled_.reset();
  pause_ = kFirstPause;
}

}  // namespace devbroker::internal
