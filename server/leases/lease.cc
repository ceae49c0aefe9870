#include "server/leases/lease.h"

#include "base/error.h"

namespace devbroker::server {

const char* PastTense(EndReason reason) {
  switch (reason) {
    case EndReason::kReleased:
      return "was released";
    case EndReason::kExpired:
      return "expired";
    case EndReason::kRevoked:
      return "was revoked by an admin";
    case EndReason::kDeviceGone:
      return "lost its device";
  }
  return "ended";
}

absl::Status EndedError(const std::string& lease_id, const LeaseEnd& end) {
  const Reason& cause =
      end.reason == EndReason::kExpired ? reason::kLeaseExpired : reason::kLeaseEnded;
  return WithDetail(Error(cause, lease_id, " ", PastTense(end.reason), " at ",
                          absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", end.time, absl::UTCTimeZone()),
                          "; acquire a new lease"),
                    "lease_id", lease_id);
}

}  // namespace devbroker::server
