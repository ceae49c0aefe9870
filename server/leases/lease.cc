#include "server/leases/lease.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {

absl::Status CheckOwner(const Caller& caller, const LeaseRecord& lease) {
  if (lease.id != caller.only_lease) RETURN_IF_ERROR(CheckUnbound(caller));
  if (lease.owner == caller.name || caller.admin) return absl::OkStatus();
  return Error(reason::kNotAllowed, lease.id, " belongs to another user, and you are ",
               Quote(caller.name));
}

absl::Status CheckUnbound(const Caller& caller) {
  if (caller.only_lease.empty()) return absl::OkStatus();
  return Error(reason::kNotAllowed, "your token is good only for using ", caller.only_lease);
}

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
    case EndReason::kRebooted:
      return "was ended by a restart of the machine";
    case EndReason::kPreempted:
      return "was preempted by a request of higher priority";
    case EndReason::kIdle:
      return "was ended for being idle";
    case EndReason::kLifetimeReached:
      return "reached its maximum lifetime";
    case EndReason::kDisconnected:
      return "was ended when the stream that it was tied to closed";
    case EndReason::kDrained:
      return "was ended by a drain of its device";
  }
  return "ended";
}

const char* WordFor(EndReason reason) {
  constexpr std::array kWords = {"released",     "expired",   "revoked", "device_gone",
                                 "rebooted",     "preempted", "idle",    "lifetime_reached",
                                 "disconnected", "drained"};
  static_assert(kWords.size() == static_cast<size_t>(EndReason::kDrained));
  return kWords.at(static_cast<size_t>(reason) - 1);
}

absl::Status EndedError(const std::string& lease_id, const LeaseEnd& end,
                        absl::string_view advice) {
  const Reason& cause =
      end.reason == EndReason::kExpired ? reason::kLeaseExpired : reason::kLeaseEnded;
  const std::string time = absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", end.time, absl::UTCTimeZone());
  absl::Status error = MakeError(
      cause, absl::StrCat(lease_id, " ", PastTense(end.reason), " at ", time, "; ", advice),
      {{"lease_id", lease_id}});
  if (end.reason != EndReason::kReleased) return error;
  return WithDetail(std::move(error), "released", "true");
}

bool IsRelease(const absl::Status& error) { return DetailsOf(error).contains("released"); }

}  // namespace devbroker::server
