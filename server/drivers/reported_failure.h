#ifndef DEVBROKER_SERVER_DRIVERS_REPORTED_FAILURE_H_
#define DEVBROKER_SERVER_DRIVERS_REPORTED_FAILURE_H_

#include "absl/status/status.h"
#include "backends/host/wire.h"

namespace devbroker::server {

// A reply's failure, or OK, fit to be passed to a client whatever the driver sent. A reason that is
// not a driver's to give, such as a lease's end, becomes DRIVER_ERROR. Text is made printable, and
// cut to fit in a call's trailers.
absl::Status FailureIn(const wire::Reply& reply);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_REPORTED_FAILURE_H_
