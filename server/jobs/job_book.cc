#include "server/jobs/job_book.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/text.h"
#include "server/leases/lease.h"

namespace devbroker::server {
namespace {

// For each lease, and for each owner.
constexpr size_t kEndedJobsToKeep = 4096;
constexpr size_t kUnreportedFailuresToKeep = 1024;

}  // namespace

bool Scope::Covers(const JobReport& job) const {
  // A job that has yet to borrow a device might be given this one.
  return (!lease_id || job.queue.lease_id == *lease_id) && (!queue || job.queue == *queue) &&
         (!device || job.device == *device || job.device.empty());
}

void JobBook::Track(const std::shared_ptr<Task>& task) {
  std::list<std::shared_ptr<Task>>& tasks = outstanding_[task->report().owner];
  task->OnEnd([&tasks, place = tasks.insert(tasks.end(), task)] { tasks.erase(place); });
}

std::vector<std::shared_ptr<Task>> JobBook::Outstanding(const Scope& scope) const {
  std::vector<std::shared_ptr<Task>> found;
  if (const auto tasks = outstanding_.find(scope.owner); tasks != outstanding_.end()) {
    std::ranges::copy_if(tasks->second, std::back_inserter(found),
                         [&](const auto& task) { return scope.Covers(task->report()); });
  }
  return found;
}

void JobBook::Keep(const std::shared_ptr<Task>& task, const std::string& request_id) {
  const JobReport& job = task->report();
  Submitted& submitted = submitted_[job.queue.lease_id];
  submitted.by_id[job.id] = task;
  if (!request_id.empty()) submitted.by_request[request_id] = task;
  task->OnEnd([this, &job, request_id] { OnSubmittedEnd(job, request_id); });
}

void JobBook::OnSubmittedEnd(const JobReport& job, const std::string& request_id) {
  const auto found = submitted_.find(job.queue.lease_id);
  if (found == submitted_.end()) return;
  if (job.state == JobState::kFailed) KeepFailure(job);
  Submitted& submitted = found->second;
  submitted.ended.emplace_back(job.id, request_id);
  if (submitted.ended.size() > kEndedJobsToKeep) {
    submitted.by_id.erase(submitted.ended.front().first);
    submitted.by_request.erase(submitted.ended.front().second);
    submitted.ended.pop_front();
  }
}

void JobBook::KeepFailure(const JobReport& job) {
  std::list<JobReport>& failures = unreported_[job.owner];
  if (failures.size() >= kUnreportedFailuresToKeep) {
    // Failures on ended leases make way, since their owner may never ask for them.
    const auto stale = std::ranges::find_if(failures, [&](const JobReport& failure) {
      return !submitted_.contains(failure.queue.lease_id);
    });
    if (stale == failures.end()) return;
    failures.erase(stale);
  }
  failures.push_back(job);
}

absl::StatusOr<std::shared_ptr<Task>> JobBook::Find(const std::string& lease_id,
                                                    const std::string& id) const {
  if (const auto submitted = submitted_.find(lease_id); submitted != submitted_.end()) {
    const auto& by_id = submitted->second.by_id;
    if (const auto task = by_id.find(id); task != by_id.end()) return task->second;
  }
  return Error(reason::kJobNotFound, "the lease has no job ", Quote(id), "; it remembers its last ",
               kEndedJobsToKeep, " submitted jobs, and none from before the daemon started");
}

std::shared_ptr<Task> JobBook::FindRequest(const std::string& lease_id,
                                           const std::string& request_id) const {
  const auto submitted = submitted_.find(lease_id);
  if (submitted == submitted_.end()) return nullptr;
  const auto task = submitted->second.by_request.find(request_id);
  return task == submitted->second.by_request.end() ? nullptr : task->second;
}

std::optional<JobReport> JobBook::FirstUnreportedFailure(const Scope& scope) const {
  if (const auto failures = unreported_.find(scope.owner); failures != unreported_.end()) {
    for (const JobReport& job : failures->second) {
      if (scope.Covers(job) && !(scope.device && IsRelease(job.error))) return job;
    }
  }
  return std::nullopt;
}

void JobBook::MarkReported(const JobReport& job) {
  if (job.state != JobState::kFailed) return;
  unreported_[job.owner].remove_if([&](const JobReport& failure) { return failure.id == job.id; });
}

void JobBook::ForgetLease(const std::string& lease_id) {
  if (submitted_.erase(lease_id) == 0) return;
  for (auto& [owner, failures] : unreported_) {
    failures.remove_if([&](const JobReport& failure) {
      return failure.queue.lease_id == lease_id && IsRelease(failure.error);
    });
  }
}

}  // namespace devbroker::server
