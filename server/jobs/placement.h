// Brings a buffer's data to the context that is about to use it.

#ifndef DEVBROKER_SERVER_JOBS_PLACEMENT_H_
#define DEVBROKER_SERVER_JOBS_PLACEMENT_H_

#include <memory>

#include "base/callback.h"
#include "server/jobs/buffer.h"
#include "server/jobs/job_report.h"
#include "server/jobs/site.h"
#include "server/jobs/task.h"

namespace devbroker::server {

// The error for using a buffer that is lost().
absl::Status LostError(const Buffer& buffer, const Device& device);

// Makes `buffer` current in the claim's context, which is open as `proxy`. It is allocated there at
// its first use, and data in another context comes through the host. It is not current there
// yet, and no other task is using it. For the jobs' strand, on which `placed` runs too.
void Place(Buffer& buffer, const Claim& claim, const std::shared_ptr<ContextProxy>& proxy,
           const JobReport& job, const Surroundings& surroundings, Done placed);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_PLACEMENT_H_
