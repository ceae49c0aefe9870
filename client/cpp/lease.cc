#include "devbroker/lease.h"

#include <utility>

#include "client/cpp/connection.h"
#include "client/cpp/lease_keeper.h"

namespace devbroker {

Lease::Lease() = default;

Lease::Lease(std::shared_ptr<const internal::Connection> connection, v1::Lease description,
             std::unique_ptr<internal::LeaseKeeper> keeper)
    : connection_(std::move(connection)),
      description_(std::move(description)),
      keeper_(std::move(keeper)) {}

Lease::Lease(Lease&& other) noexcept = default;

Lease& Lease::operator=(Lease&& other) noexcept {
  if (this != &other) {
    Release().IgnoreError();
    connection_ = std::move(other.connection_);
    description_ = std::move(other.description_);
    keeper_ = std::move(other.keeper_);
  }
  return *this;
}

// If the call fails, the lease has ended already or ends with its TTL.
Lease::~Lease() { Release().IgnoreError(); }

absl::Status Lease::status() const {
  return keeper_ != nullptr ? keeper_->status() : internal::NoLease();
}

absl::Status Lease::Release() {
  if (connection_ == nullptr) return absl::OkStatus();
  const std::shared_ptr<const internal::Connection> connection = std::move(connection_);
  // The keeper retires first, so that it can't take the release for a loss. Its tie goes last, or
  // that would end the lease instead.
  keeper_->Retire();
  v1::ReleaseLeaseRequest request;
  request.set_lease_id(id());
  const absl::Status released = connection->Call(request).status();
  keeper_.reset();
  return released;
}

std::string Lease::Detach() {
  keeper_.reset();
  connection_.reset();
  return id();
}

}  // namespace devbroker
