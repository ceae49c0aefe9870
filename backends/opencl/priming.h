// PoCL 3.1 keeps a counted reference to each kernel's code. A launch that is wider than any before
// makes a second such reference, and a narrower launch that is still running then releases the
// wrong one, which aborts the process. So each kernel's first launch is made its widest.

#ifndef DEVBROKER_BACKENDS_OPENCL_PRIMING_H_
#define DEVBROKER_BACKENDS_OPENCL_PRIMING_H_

#include "absl/status/status.h"
#include "backends/opencl/domain.h"

namespace devbroker::opencl {

// Runs each kernel on the domain's `max_groups`, if it has that limit. This serves the whole
// process, and so the domains of the device's parts too.
absl::Status PrimeKernels(const Domain& domain, cl_device_id device);

}  // namespace devbroker::opencl

#endif  // DEVBROKER_BACKENDS_OPENCL_PRIMING_H_
