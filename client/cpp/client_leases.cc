// Client's leases.

#include <google/protobuf/util/time_util.h>

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"
#include "client/cpp/renewer.h"
#include "client/cpp/repeatable_call.h"
#include "devbroker/client.h"

namespace devbroker {
namespace {

using google::protobuf::util::TimeUtil;

// Makes a call that names one lease and answers with it.
template <typename Request>
absl::StatusOr<v1::Lease> CallOnLease(const internal::Connection& connection,
                                      const std::string& id) {
  if (id.empty()) return Error(reason::kBadRequest, "the lease id is empty");
  RETURN_IF_ERROR(internal::CheckUtf8("the lease id", id));
  Request request;
  request.set_lease_id(id);
  ASSIGN_OR_RETURN(auto response, connection.Call(request));
  return std::move(*response.mutable_lease());
}

absl::StatusOr<v1::AcquireLeaseRequest> RequestFor(const std::vector<Part>& parts,
                                                   const LeaseOptions& options) {
  // The daemon would read a TTL of zero as none.
  if (options.ttl < absl::Seconds(1)) {
    return Error(reason::kBadRequest, "a TTL is at least a second, and this one is ",
                 absl::FormatDuration(options.ttl));
  }
  v1::AcquireLeaseRequest request;
  for (const Part& part : parts) {
    ASSIGN_OR_RETURN(*request.add_parts(), internal::ToMessage(part));
  }
  *request.mutable_ttl() = TimeUtil::NanosecondsToDuration(absl::ToInt64Nanoseconds(options.ttl));
  for (const auto& [key, value] : options.labels) {
    RETURN_IF_ERROR(internal::CheckUtf8("the label", absl::StrCat(key, "=", value)));
    (*request.mutable_labels())[key] = value;
  }
  return request;
}

}  // namespace

absl::StatusOr<Lease> Client::Acquire(const Part& part, const LeaseOptions& options) const {
  return AcquireParts({part}, options);
}

absl::StatusOr<Lease> Client::AcquireParts(const std::vector<Part>& parts,
                                           const LeaseOptions& options) const {
  const auto asked = internal::Renewer::Clock::now();
  ASSIGN_OR_RETURN(v1::Lease lease, AcquireDetached(parts, options));
  if (lease.state() != v1::LEASE_STATE_ACTIVE) {
    return Error(reason::kLeaseEnded, "the request id belongs to lease ", lease.id(),
                 ", which has ended; use a new one");
  }
  v1::RenewLeaseRequest request;
  request.set_lease_id(lease.id());
  auto renewer = std::make_unique<internal::Renewer>(internal::Renewer::Options{
      .renew =
          [connection = connection_, request](absl::Duration patience) {
            return connection->Call(request, patience).status();
          },
      .on_lost = options.on_lost,
      .ttl = absl::Seconds(lease.ttl().seconds()) + absl::Nanoseconds(lease.ttl().nanos()),
      .granted = asked,
      .renew_at_once = !options.request_id.empty()});
  return Lease(connection_, std::move(lease), std::move(renewer));
}

absl::StatusOr<v1::Lease> Client::AcquireDetached(const std::vector<Part>& parts,
                                                  const LeaseOptions& options) const {
  ASSIGN_OR_RETURN(v1::AcquireLeaseRequest request, RequestFor(parts, options));
  ASSIGN_OR_RETURN(v1::AcquireLeaseResponse response,
                   internal::RepeatableCall(*connection_, request, options.request_id));
  return std::move(*response.mutable_lease());
}

absl::StatusOr<v1::Lease> Client::GetLease(const std::string& id) const {
  return CallOnLease<v1::GetLeaseRequest>(*connection_, id);
}

absl::StatusOr<std::vector<v1::Lease>> Client::Leases() const {
  std::vector<v1::Lease> leases;
  v1::ListLeasesRequest request;
  do {
    ASSIGN_OR_RETURN(v1::ListLeasesResponse page, connection_->Call(request));
    for (v1::Lease& lease : *page.mutable_leases()) leases.push_back(std::move(lease));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return leases;
}

absl::StatusOr<v1::Lease> Client::RenewLease(const std::string& id) const {
  return CallOnLease<v1::RenewLeaseRequest>(*connection_, id);
}

absl::StatusOr<v1::Lease> Client::ReleaseLease(const std::string& id) const {
  return CallOnLease<v1::ReleaseLeaseRequest>(*connection_, id);
}

absl::StatusOr<v1::Lease> Client::RevokeLease(const std::string& id) const {
  return CallOnLease<v1::RevokeLeaseRequest>(*connection_, id);
}

}  // namespace devbroker
