// Following what happens to a lease.

#ifndef DEVBROKER_LEASE_WATCH_H_
#define DEVBROKER_LEASE_WATCH_H_

#include <memory>
#include <stop_token>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "devbroker/v1/lease.pb.h"

namespace devbroker {

namespace internal {
class LeaseFollower;
}  // namespace internal

struct LeaseWatchOptions {
  // How long the watch tries to get a lost connection back, as across a restart of the daemon.
  absl::Duration resume_timeout = absl::Minutes(1);
  // Ends the watch for good, and with it a Next() that is waiting.
  std::stop_token stop;
};

// One lease's events, from KIND_CURRENT to KIND_ENDED. After a lost connection it starts over with
// KIND_CURRENT, and the notices that then stand. Made by Client::WatchLease(), and ended by
// destruction. It neither renews nor owns the lease. For one thread at a time.
class LeaseWatch {
 public:
  // For the library's own use.
  explicit LeaseWatch(std::unique_ptr<internal::LeaseFollower> follower);
  // A watch that was moved from can only be assigned to or destroyed.
  LeaseWatch(LeaseWatch&& other) noexcept;
  LeaseWatch& operator=(LeaseWatch&& other) noexcept;
  ~LeaseWatch();

  // Waits for an event. It can be called again after the first two of these failures:
  //   DEADLINE_EXCEEDED            `timeout` has passed;
  //   UNAVAILABLE                  the daemon has been out of reach for the resume timeout;
  //   CANCELLED                    the watch was stopped;
  //   LEASE_EXPIRED, LEASE_ENDED   KIND_ENDED has been given;
  //   LEASE_NOT_FOUND              a restarted daemon does not know the lease.
  absl::StatusOr<v1::LeaseEvent> Next(absl::Duration timeout = absl::InfiniteDuration());

 private:
  std::unique_ptr<internal::LeaseFollower> follower_;
};

}  // namespace devbroker

#endif  // DEVBROKER_LEASE_WATCH_H_
