// Client's leases.

#include <unistd.h>

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "client/cpp/acquisition.h"
#include "client/cpp/connection.h"
#include "client/cpp/lease_follower.h"
#include "client/cpp/lease_keeper.h"
#include "client/cpp/messages.h"
#include "client/cpp/pages.h"
#include "devbroker/client.h"

namespace devbroker {
namespace {

absl::Status CheckLeaseId(const std::string& id) {
  if (id.empty()) return Error(reason::kBadRequest, "the lease id is empty");
  return internal::CheckUtf8("the lease id", id);
}

// Makes a call that names one lease and answers with it.
template <typename Request>
absl::StatusOr<v1::Lease> CallOnLease(const internal::Connection& connection, const std::string& id,
                                      Request request = {}) {
  RETURN_IF_ERROR(CheckLeaseId(id));
  request.set_lease_id(id);
  ASSIGN_OR_RETURN(auto response, connection.Call(request));
  return std::move(*response.mutable_lease());
}

}  // namespace

absl::StatusOr<Lease> Client::Acquire(const Part& part, const LeaseOptions& options) const {
  return AcquireParts({part}, options);
}

absl::StatusOr<Lease> Client::AcquireParts(const std::vector<Part>& parts,
                                           const LeaseOptions& options) const {
  const auto asked = internal::Renewer::Clock::now();
  ASSIGN_OR_RETURN(internal::Grant grant, internal::Acquire(*connection_, parts, options));
  v1::Lease lease = grant.lease;
  if (lease.state() != v1::LEASE_STATE_ACTIVE) {
    return Error(reason::kLeaseEnded, "the request id belongs to lease ", lease.id(),
                 ", which has ended; use a new one");
  }
  return Lease(
      connection_, std::move(lease),
      std::make_unique<internal::LeaseKeeper>(connection_, std::move(grant), options, asked));
}

absl::StatusOr<v1::Lease> Client::AcquireDetached(const std::vector<Part>& parts,
                                                  const LeaseOptions& options) const {
  if (options.tied || options.on_event || options.on_lost) {
    return Error(reason::kBadRequest,
                 "a detached lease can't be tied, nor have on_event or on_lost; use Acquire()");
  }
  ASSIGN_OR_RETURN(internal::Grant grant, internal::Acquire(*connection_, parts, options));
  return std::move(grant.lease);
}

absl::StatusOr<v1::Lease> Client::GetLease(const std::string& id) const {
  return CallOnLease<v1::GetLeaseRequest>(*connection_, id);
}

absl::StatusOr<std::vector<v1::Lease>> Client::Leases() const {
  return internal::AllPages(*connection_, v1::ListLeasesRequest(),
                            &v1::ListLeasesResponse::mutable_leases);
}

absl::StatusOr<std::vector<v1::Lease>> Client::Holders() const {
  v1::ListLeasesRequest request;
  request.set_include_ending(true);
  return internal::AllPages(*connection_, request, &v1::ListLeasesResponse::mutable_leases);
}

absl::StatusOr<v1::Lease> Client::RenewLease(const std::string& id) const {
  return CallOnLease<v1::RenewLeaseRequest>(*connection_, id);
}

absl::StatusOr<v1::Lease> Client::ReleaseLease(const std::string& id) const {
  return CallOnLease<v1::ReleaseLeaseRequest>(*connection_, id);
}

absl::StatusOr<v1::Lease> Client::ChangeLabels(const std::string& id,
                                               const LabelChange& change) const {
  v1::UpdateLeaseRequest request;
  RETURN_IF_ERROR(internal::CopyLabels(change.set, *request.mutable_set_labels()));
  for (const std::string& key : change.remove) {
    RETURN_IF_ERROR(internal::CheckUtf8("the label", key));
    request.add_remove_labels(key);
  }
  return CallOnLease(*connection_, id, std::move(request));
}

absl::StatusOr<LeaseWatch> Client::WatchLease(const std::string& id,
                                              const LeaseWatchOptions& options) const {
  RETURN_IF_ERROR(CheckLeaseId(id));
  auto follower = std::make_unique<internal::LeaseFollower>(connection_, id, options);
  RETURN_IF_ERROR(follower->Begin());
  return LeaseWatch(std::move(follower));
}

absl::StatusOr<v1::Lease> Client::RevokeLease(const std::string& id) const {
  return CallOnLease<v1::RevokeLeaseRequest>(*connection_, id);
}

absl::StatusOr<Occupation> Client::OccupyLease(const std::string& id,
                                               const OccupyOptions& options) const {
  RETURN_IF_ERROR(CheckLeaseId(id));
  const auto own = static_cast<uint32_t>(connection_->local() ? getpid() : 0);
  const std::stop_source stop;
  auto follower = std::make_unique<internal::LeaseFollower>(
      connection_, id,
      LeaseWatchOptions{.resume_timeout = connection_->retry_timeout(), .stop = stop.get_token()});
  ASSIGN_OR_RETURN(const v1::Lease lease, follower->Occupy(options.pid.value_or(own)));
  return Occupation(lease, std::make_unique<internal::LeaseKeeper>(
                               connection_, lease, std::move(follower), stop, options));
}

absl::StatusOr<std::vector<v1::Waiter>> Client::Waiters() const {
  return internal::AllPages(*connection_, v1::ListWaitersRequest(),
                            &v1::ListWaitersResponse::mutable_waiters);
}

absl::StatusOr<std::vector<v1::Usage>> Client::Usage(const v1::GetUsageRequest& request) const {
  RETURN_IF_ERROR(internal::CheckUtf8("the owner", request.owner()));
  return internal::AllPages(*connection_, request, &v1::GetUsageResponse::mutable_usage);
}

}  // namespace devbroker
