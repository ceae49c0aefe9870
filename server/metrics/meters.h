// Counts what happens, for --metrics. Like the log, the meters belong to the whole process. Every
// call is quick and thread-safe, and may be made with any lock held.
//
// Labels are never a caller's text, so their number is bounded.

#ifndef DEVBROKER_SERVER_METRICS_METERS_H_
#define DEVBROKER_SERVER_METRICS_METERS_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace prometheus {
class Collectable;
}

namespace devbroker::server::meters {

// A new lease is on disk, `waited` after its request arrived.
void LeaseGranted(absl::Duration waited);
// A lease's end is on disk. `reason` is a word such as "released" or "lifetime_reached".
void LeaseEnded(absl::string_view reason);
// A request for a lease, or a job with no lease, has got no device, for the status's reason.
void Refused(const absl::Status& refusal);
// A call was turned away for its caller's identity, role or limits.
void Denied(const absl::Status& denial);
// `kind` is such as "nonzero". The time runs from the job's admission.
void JobEnded(absl::string_view kind, const absl::Status& outcome, absl::Duration time);
// A device's driver has crashed, hung or lost the device.
void DriverFaulted(absl::string_view device_id);
// Starts a device's count of faults at 0, since Prometheus misses the rise to a series' first
// value.
void ExpectFaults(absl::string_view device_id);

std::shared_ptr<prometheus::Collectable> All();

}  // namespace devbroker::server::meters

#endif  // DEVBROKER_SERVER_METRICS_METERS_H_
