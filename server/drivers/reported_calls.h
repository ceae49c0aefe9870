#ifndef DEVBROKER_SERVER_DRIVERS_REPORTED_CALLS_H_
#define DEVBROKER_SERVER_DRIVERS_REPORTED_CALLS_H_

#include <cstddef>
#include <vector>

#include "backends/host/wire.h"
#include "server/drivers/driver_call.h"

namespace devbroker::server {

inline constexpr size_t kMaxCallsInReply = 32;
inline constexpr size_t kMaxKernelNameBytes = 64;

// The calls that a reply lists, fit to be stored and shown whatever the driver sent. Calls of an
// unknown kind and those past the limit are dropped. A kernel's name is cut short, and has '?' for
// each byte that is not an ASCII letter, a digit or '_'.
std::vector<DriverCall> CallsIn(const wire::Reply& reply);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_REPORTED_CALLS_H_
