#include "devbroker/lease_watch.h"

#include <utility>

#include "client/cpp/lease_follower.h"

namespace devbroker {

LeaseWatch::LeaseWatch(std::unique_ptr<internal::LeaseFollower> follower)
    : follower_(std::move(follower)) {}
LeaseWatch::LeaseWatch(LeaseWatch&& other) noexcept = default;
LeaseWatch& LeaseWatch::operator=(LeaseWatch&& other) noexcept = default;
LeaseWatch::~LeaseWatch() = default;

absl::StatusOr<v1::LeaseEvent> LeaseWatch::Next(absl::Duration timeout) {
  return follower_->Next(timeout);
}

}  // namespace devbroker
