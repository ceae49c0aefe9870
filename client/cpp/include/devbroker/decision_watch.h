// Following decisions as they are made.

#ifndef DEVBROKER_DECISION_WATCH_H_
#define DEVBROKER_DECISION_WATCH_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "devbroker/v1/decision.pb.h"

namespace devbroker {

namespace internal {
class Connection;
}  // namespace internal

struct WatchOptions {
  // Starts after this decision; 0 is before the first. By default, starts now.
  std::optional<uint64_t> after_id;
  // How long Next() tries to get a lost connection back, as across a restart of the daemon.
  absl::Duration resume_timeout = absl::Minutes(1);
};

// The decisions that pass a filter, oldest first, each once. Made by Client::WatchDecisions(), and
// ended by destruction. One thread at a time calls Next(); any thread can call the const methods.
class DecisionWatch {
 public:
  // For the library's own use.
  static absl::StatusOr<DecisionWatch> Start(std::shared_ptr<const internal::Connection> connection,
                                             const v1::DecisionFilter& filter,
                                             const WatchOptions& options);
  // A watch that was moved from can only be assigned to or destroyed.
  DecisionWatch(DecisionWatch&& other) noexcept;
  DecisionWatch& operator=(DecisionWatch&& other) noexcept;
  ~DecisionWatch();

  // Waits for a `decision`, or for a `gap`: the ids of decisions that the daemon no longer has.
  //   DEADLINE_EXCEEDED  `timeout` has passed;
  //   UNAVAILABLE        the daemon has been out of reach for the resume timeout;
  //   CANCELLED          Stop() was called.
  // After any failure but the last, another call goes on from last_id(), and misses nothing.
  absl::StatusOr<v1::WatchDecisionsResponse> Next(
      absl::Duration timeout = absl::InfiniteDuration());

  // The id up to which Next() has given everything: the `after_id` for a later watch.
  uint64_t last_id() const;

  // Ends the watch for good, and with it a Next() that is waiting.
  void Stop() const;

 private:
  class Follower;

  explicit DecisionWatch(std::unique_ptr<Follower> follower);

  std::unique_ptr<Follower> follower_;
};

}  // namespace devbroker

#endif  // DEVBROKER_DECISION_WATCH_H_
