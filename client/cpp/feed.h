#ifndef DEVBROKER_CLIENT_CPP_FEED_H_
#define DEVBROKER_CLIENT_CPP_FEED_H_

#include <optional>
#include <stop_token>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace devbroker::internal {

// A call in which the daemon sends messages as things happen. Destruction cancels it. Its
// Connection must outlive it.
template <typename Message>
class Feed {
 public:
  virtual ~Feed() = default;

  // Nothing if `timeout` passes first, which leaves the call as it was. The call's end is an error:
  // CANCELLED if `stop` is requested, and UNAVAILABLE if the daemon names no other. After an error,
  // the feed is of no more use.
  virtual std::optional<absl::StatusOr<Message>> Read(absl::Duration timeout,
                                                      const std::stop_token& stop) = 0;
};

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_FEED_H_
