#include "backends/cpu/thread_team.h"

#include <sched.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "backends/cpu/system_error.h"
#include "base/status_macros.h"

namespace devbroker::cpu {
namespace {

// Waking a thread for less work than this gains nothing.
constexpr uint64_t kBytesPerThread = 2 * ThreadTeam::kTaskBytes;

}  // namespace

void ThreadTeam::Job::TakeTasks() {
  for (uint64_t begin = 0;
       (begin = next.fetch_add(kTaskBytes, std::memory_order_relaxed)) < bytes;) {
    task(begin, std::min(begin + kTaskBytes, bytes));
  }
}

ThreadTeam::ThreadTeam(CpuList cpus) : pin_(std::move(cpus)), workers_(pin_.cpus().size()) {}

ThreadTeam::~ThreadTeam() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  for (Worker& worker : workers_) worker.wake.NotifyOne();
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

absl::Status ThreadTeam::Share(uint64_t bytes, Task task) {
  RETURN_IF_ERROR(pin_.Apply());
  const uint64_t threads = std::clamp<uint64_t>(bytes / kBytesPerThread, 1, workers_.size());
  ASSIGN_OR_RETURN(const std::vector<Worker*> invited, Recruit(threads - 1));
  Job job{bytes, task};
  {
    const MutexLock lock(mutex_);
    for (Worker* worker : invited) worker->invitation = &job;
  }
  for (Worker* worker : invited) worker->wake.NotifyOne();
  job.TakeTasks();

  // A worker that has not woken by now is not waited for.
  const MutexLock lock(mutex_);
  for (Worker* worker : invited) worker->invitation = nullptr;
  while (busy_ > 0) all_idle_.Wait(mutex_);
  return absl::OkStatus();
}

// Passes over the worker whose CPU the calling thread is using.
absl::StatusOr<std::vector<ThreadTeam::Worker*>> ThreadTeam::Recruit(uint64_t count) {
  const int own_cpu = sched_getcpu();
  std::vector<Worker*> recruits;
  for (size_t i = 0; i < workers_.size() && recruits.size() < count; ++i) {
    const uint32_t cpu = pin_.cpus()[i];
    if (std::cmp_equal(cpu, own_cpu)) continue;
    if (!workers_[i].thread.joinable()) RETURN_IF_ERROR(Start(workers_[i], cpu));
    recruits.push_back(&workers_[i]);
  }
  return recruits;
}

// The new thread inherits the caller's pin, so it is on the team's CPUs from the start.
absl::Status ThreadTeam::Start(Worker& worker, uint32_t cpu) {
  try {
    worker.thread = std::thread([this, &worker] { Serve(worker); });
  } catch (const std::system_error& error) {
    return SystemError(reason::kDriverError, "can't start a thread", error.code().value());
  }
  return SetAffinity(worker.thread.native_handle(), {cpu});
}

void ThreadTeam::Serve(Worker& worker) {
  while (true) {
    Job* job = nullptr;
    {
      const MutexLock lock(mutex_);
      while (worker.invitation == nullptr && !stopping_) worker.wake.Wait(mutex_);
      if (stopping_) return;
      job = std::exchange(worker.invitation, nullptr);
      ++busy_;
    }
    job->TakeTasks();
    const MutexLock lock(mutex_);
    if (--busy_ == 0) all_idle_.NotifyOne();
  }
}

}  // namespace devbroker::cpu
