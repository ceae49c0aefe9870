#ifndef DEVBROKER_SERVER_HEALTH_PROBE_H_
#define DEVBROKER_SERVER_HEALTH_PROBE_H_

#include "base/callback.h"
#include "server/inventory/inventory.h"

namespace devbroker::server {

// Runs a small nonzero on all the units of a real device, even if its driver is barred, and checks
// every coordinate. Answers once the job's memory is cleared. A device that has no kernels passes
// if its driver runs and says so.
void Probe(const Device& device, Done done);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_HEALTH_PROBE_H_
