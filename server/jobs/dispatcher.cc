#include "server/jobs/dispatcher.h"

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/jobs/download_task.h"
#include "server/jobs/nonzero_task.h"
#include "server/metrics/meters.h"

namespace devbroker::server {
namespace {

JobReport ReportFor(std::string owner, const Queue& queue) {
  const Device& device = queue.partition().device();
  return {.owner = std::move(owner),
          .queue = queue.name(),
          .device = device.id,
          .simulated = device.simulated()};
}

BufferUse UseOf(const NonzeroJob& job, const Context& context) {
  return {job.buffer, &context, {job.element_offset, job.spec.elements()}};
}

BufferUse UseOf(const AddScalarJob& job, const Context& context) {
  return {job.buffer, &context, job.elements, /*writes=*/true};
}

absl::Status EarlierFailure(const JobReport& job) {
  return WithDetail(
      MakeError({ReasonOf(job.error), job.error.code()},
                absl::StrCat("the earlier ", job.id, " failed: ", job.error.message()),
                DetailsOf(job.error)),
      "job_id", job.id);
}

}  // namespace

Dispatcher::Dispatcher(Lessor& lessor, Clock& clock, HostMemory& host_memory, bool log_calls)
    : lessor_(lessor),
      clock_(clock),
      host_memory_(host_memory),
      workspaces_(lessor, surroundings(), log_calls) {
  if (log_calls) {
    borrowed_contexts_.trace = std::make_shared<CallTrace>(clock, "a job with no lease", true);
  }
}

std::shared_ptr<Task> Dispatcher::Run(AdmittedJob admitted, Listener listener) {
  const NewTask made = MakeTask(std::move(admitted), std::move(listener));
  strand_.Run([this, made] { Launch(made); });
  return made.task;
}

absl::StatusOr<std::shared_ptr<Task>> Dispatcher::Download(const Caller& caller,
                                                           const std::string& lease_id,
                                                           const std::string& buffer_id,
                                                           Listener listener,
                                                           const std::string& client) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Workspace> workspace, workspaces_.Open(caller, lease_id));
  ASSIGN_OR_RETURN(std::shared_ptr<Buffer> buffer, workspace->buffers.Find(buffer_id));
  ASSIGN_OR_RETURN(Queue queue, workspace->FindQueue({lease_id, buffer->info().partition}));
  NewTask made{.queue = std::make_shared<Queue>(std::move(queue)), .use = {buffer}};
  made.task = std::make_shared<DownloadTask>(surroundings(), made.queue,
                                             ReportFor(caller.name, *made.queue),
                                             std::move(listener), std::move(buffer), client);
  strand_.Run([this, made] { Launch(made); });
  return made.task;
}

void Dispatcher::Submit(const Caller& caller, const std::string& lease_id,
                        absl::StatusOr<AdmittedJob> admitted, std::string request_id,
                        Callback<JobReport> submitted) {
  if (const absl::Status allowed = lessor_.Authorize(caller, lease_id); !allowed.ok()) {
    return submitted(allowed);
  }
  const absl::Status admission = admitted.status();
  const NewTask made = admission.ok() ? MakeTask(*std::move(admitted), nullptr) : NewTask();
  strand_.Run([this, lease_id, admission, made, request_id = std::move(request_id),
               submitted = std::move(submitted)] {
    // A lease that is active here has its jobs forgotten later on this strand, this one included.
    if (const absl::Status active = lessor_.CheckActive(lease_id); !active.ok()) {
      return submitted(active);
    }
    if (const std::shared_ptr<Task> earlier = book_.FindRequest(lease_id, request_id)) {
      return submitted(earlier->report());
    }
    if (!admission.ok()) return submitted(admission);
    Launch(made);
    const JobReport& job = made.task->report();
    if (job.ended()) return submitted(job.error);  // The queue is full.
    book_.Keep(made.task, request_id);
    submitted(job);
  });
}

Dispatcher::Withdrawal Dispatcher::Inquire(const Caller& caller, const std::string& lease_id,
                                           std::string job_id, Inquiry inquiry,
                                           Delivery<JobReport> deliver) {
  if (const absl::Status allowed = lessor_.Authorize(caller, lease_id); !allowed.ok()) {
    deliver(allowed);
    return nullptr;
  }
  return BeginWait([this, lease_id, job_id = std::move(job_id), inquiry,
                    deliver = std::move(deliver)]() -> Withdrawal {
    const absl::StatusOr<std::shared_ptr<Task>> found = book_.Find(lease_id, job_id);
    if (!found.ok()) {
      deliver(found.status());
      return nullptr;
    }
    const auto report = [this, task = *found, deliver] {
      if (deliver(task->report())) book_.MarkReported(task->report());
    };
    if (inquiry == Inquiry::kWait) return WhenAllEnd({*found}, report);
    if (inquiry == Inquiry::kCancel) (*found)->Abort(CancelledError());
    report();
    return nullptr;
  });
}

Dispatcher::Withdrawal Dispatcher::Synchronize(const Caller& caller,
                                               const SynchronizeTarget& target,
                                               Delivery<Synchronized> deliver) {
  std::string device;
  const absl::StatusOr<Scope> scope = ScopeOf(caller, target, device);
  if (!scope.ok()) {
    deliver(scope.status());
    return nullptr;
  }
  auto finish = [this, scope = *scope, device, start = clock_.Now(), deliver = std::move(deliver)] {
    const absl::Duration waited = absl::FromChrono(clock_.Now() - start);
    const std::optional<JobReport> failure = book_.FirstUnreportedFailure(scope);
    meters::JobEnded("synchronize", failure ? failure->error : absl::OkStatus(), waited);
    if (failure) {
      if (deliver(EarlierFailure(*failure))) book_.MarkReported(*failure);
    } else {
      deliver(Synchronized{device, clock_.WallNow(), waited, lessor_.inventory().simulated()});
    }
  };
  return BeginWait([this, scope = *scope, finish = std::move(finish)] {
    return WhenAllEnd(book_.Outstanding(scope), finish);
  });
}

Dispatcher::Withdrawal Dispatcher::BeginWait(std::function<Withdrawal()> begin) {
  const auto withdraw = std::make_shared<Withdrawal>();
  strand_.Run([withdraw, begin = std::move(begin)] { *withdraw = begin(); });
  return strand_.Wrap([withdraw] {
    if (*withdraw) (*withdraw)();
  });
}

void Dispatcher::StopWork(const std::string& lease_id, const absl::Status& cause,
                          std::function<void()> stopped) {
  const std::shared_ptr<Workspace> workspace = workspaces_.Remove(lease_id);
  if (workspace == nullptr) return stopped();
  strand_.Run([this, lease_id, cause, workspace, stopped = std::move(stopped)] {
    workspace->buffers.Close(cause);
    const std::vector<std::shared_ptr<Partition>> partitions = workspace->partitions();
    const auto open = std::make_shared<size_t>(partitions.size());
    const auto on_closed = strand_.Wrap([this, lease_id, workspace, open, stopped] {
      if (--*open > 0) return;
      book_.ForgetLease(lease_id);
      stopped();
    });
    for (const std::shared_ptr<Partition>& partition : partitions) {
      partition != nullptr ? partition->Close(cause, on_closed) : on_closed();
    }
  });
}

Dispatcher::NewTask Dispatcher::MakeTask(AdmittedJob admitted, Listener listener) {
  NewTask made;
  std::shared_ptr<Site> site;
  JobReport report{.owner = admitted.owner};
  if (auto* queue = std::get_if<Queue>(&admitted.target)) {
    site = made.queue = std::make_shared<Queue>(std::move(*queue));
    report = ReportFor(admitted.owner, *made.queue);
    made.use = std::visit([&](const auto& job) { return UseOf(job, made.queue->context()); },
                          admitted.job);
  } else {
    const auto& job = std::get<NonzeroJob>(admitted.job);
    site =
        std::make_shared<Borrower>(lessor_, strand_, clock_, borrowed_contexts_,
                                   LoanRequest{admitted.owner, std::get<Selector>(admitted.target),
                                               job.dry_run ? 0 : job.spec.bytes()});
  }
  if (auto* nonzero = std::get_if<NonzeroJob>(&admitted.job)) {
    made.task = std::make_shared<NonzeroTask>(surroundings(), std::move(site), std::move(report),
                                              std::move(listener), std::move(*nonzero));
  } else {
    made.task = std::make_shared<AddScalarTask>(surroundings(), std::move(site), std::move(report),
                                                std::move(listener),
                                                std::get<AddScalarJob>(std::move(admitted.job)));
  }
  return made;
}

void Dispatcher::Launch(const NewTask& made) {
  book_.Track(made.task);
  made.queue != nullptr ? made.queue->Enqueue(made.task, made.use) : made.task->Start();
}

absl::StatusOr<Scope> Dispatcher::ScopeOf(const Caller& caller, const SynchronizeTarget& target,
                                          std::string& device) {
  Scope scope{.owner = caller.name};
  if (const auto* selector = std::get_if<Selector>(&target)) {
    RETURN_IF_ERROR(CheckUnbound(caller));
    ASSIGN_OR_RETURN(const Device* selected, lessor_.Resolve(caller.name, *selector));
    scope.device = device = selected->id;
  } else if (const auto* numbered = std::get_if<DeviceIndex>(&target)) {
    RETURN_IF_ERROR(CheckUnbound(caller));
    const std::span<const Device> devices = lessor_.inventory().devices();
    if (numbered->index >= devices.size()) {
      return Error(reason::kBadRequest, "there is no device with the index ", numbered->index,
                   "; the daemon has ", Plural(devices.size(), "device"), ", counted from 0");
    }
    scope.device = device = devices[numbered->index].id;
  } else if (const auto* whole = std::get_if<WholeLease>(&target)) {
    ASSIGN_OR_RETURN(const Lease lease, lessor_.GetActive(caller, whole->id));
    scope.lease_id = whole->id;
    device = lease.record.partitions.front().device;
  } else {
    scope.queue = std::get<QueueName>(target);
    ASSIGN_OR_RETURN(const Queue queue, workspaces_.OpenQueue(caller, *scope.queue));
    device = queue.partition().device().id;
  }
  return scope;
}

}  // namespace devbroker::server
