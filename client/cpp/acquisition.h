// Getting a lease: through the line, restarts of the daemon, and a change of mind.

#ifndef DEVBROKER_CLIENT_CPP_ACQUISITION_H_
#define DEVBROKER_CLIENT_CPP_ACQUISITION_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/connection.h"
#include "client/cpp/feed.h"
#include "devbroker/lease.h"

namespace devbroker::internal {

// The call that a lease ends with, and the request that makes it again.
struct Tie {
  v1::HoldLeaseRequest request;
  std::unique_ptr<Feed<v1::HoldLeaseResponse>> feed;
};

struct Grant {
  v1::Lease lease;
  std::optional<Tie> tie;
};

// As Client::Acquire() describes it. It leaves the options' `on_event` and `on_lost` alone.
absl::StatusOr<Grant> Acquire(const Connection& connection, const std::vector<Part>& parts,
                              const LeaseOptions& options);

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_ACQUISITION_H_
