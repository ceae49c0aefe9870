#include "devbroker/lease.h"

#include <utility>

#include "base/error.h"
#include "client/cpp/connection.h"
#include "client/cpp/renewer.h"

namespace devbroker {

Lease::Lease() = default;

Lease::Lease(std::shared_ptr<const internal::Connection> connection, v1::Lease description,
             std::unique_ptr<internal::Renewer> renewer)
    : connection_(std::move(connection)),
      description_(std::move(description)),
      renewer_(std::move(renewer)) {}

Lease::Lease(Lease&& other) noexcept = default;

Lease& Lease::operator=(Lease&& other) noexcept {
  if (this != &other) {
    Release().IgnoreError();
    connection_ = std::move(other.connection_);
    description_ = std::move(other.description_);
    renewer_ = std::move(other.renewer_);
  }
  return *this;
}

// If the call fails, the lease has ended already or ends with its TTL.
Lease::~Lease() { Release().IgnoreError(); }

absl::Status Lease::status() const {
  if (renewer_ != nullptr) return renewer_->status();
  return Error(reason::kLeaseEnded, "this Lease is empty: it was released, detached or moved from");
}

absl::Status Lease::Release() {
  // The renewer stops first, so that it can't take the release for a loss.
  renewer_.reset();
  if (connection_ == nullptr) return absl::OkStatus();
  v1::ReleaseLeaseRequest request;
  request.set_lease_id(id());
  return std::exchange(connection_, nullptr)->Call(request).status();
}

std::string Lease::Detach() {
  renewer_.reset();
  connection_.reset();
  return id();
}

}  // namespace devbroker
