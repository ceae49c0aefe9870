#include "server/jobs/add_scalar_task.h"

#include <utility>

namespace devbroker::server {

AddScalarTask::AddScalarTask(Surroundings surroundings, std::shared_ptr<Site> site,
                             JobReport report, Listener listener, AddScalarJob job)
    : Task(surroundings, std::move(site), std::move(report), std::move(listener)),
      job_(std::move(job)) {}

void AddScalarTask::Step(const Claim& claim) {
  if (report().simulated || job_.elements.count == 0) return EndStep(/*last=*/true);
  WithContext(claim, job_.buffer.get(), [this, claim](const auto& context) {
    if (aborted()) return EndStep(/*last=*/true);
    job_.buffer->ChangeIn(*claim.context);
    context->AddScalar(claim.For({report().id}), job_.buffer->handle(), job_.elements, job_.value,
                       ContinuationWith<absl::Duration>([this](absl::Duration device_time) {
                         mutable_report().device_time = device_time;
                         Succeed();
                       }));
  });
}

}  // namespace devbroker::server
