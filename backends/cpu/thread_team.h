#ifndef DEVBROKER_BACKENDS_CPU_THREAD_TEAM_H_
#define DEVBROKER_BACKENDS_CPU_THREAD_TEAM_H_

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "backends/cpu/affinity.h"
#include "base/mutex.h"

namespace devbroker::cpu {

// Shares work among threads that are pinned to some CPUs. One thread makes, uses and destroys a
// team; it is pinned too, and does small jobs alone. Workers start when they are first needed, and
// sleep between jobs.
class ThreadTeam {
 public:
  // Big enough to hide the cost of taking a task, and small enough that threads finish together.
  static constexpr uint64_t kTaskBytes = 256 << 10;

  using Task = absl::FunctionRef<void(uint64_t begin, uint64_t end)>;

  // A job too small for all of `cpus` uses the earlier ones.
  explicit ThreadTeam(CpuList cpus);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  size_t size() const { return workers_.size(); }

  // Cuts [0, bytes) at the multiples of kTaskBytes, calls `task` for each part, and waits.
  absl::Status Share(uint64_t bytes, Task task);

 private:
  struct Job {
    uint64_t bytes;
    Task task;
    std::atomic<uint64_t> next = 0;

    void TakeTasks();
  };

  struct Worker {
    std::thread thread;
    Condition wake;
    Job* invitation = nullptr;  // Guarded by the team's mutex.
  };

  absl::StatusOr<std::vector<Worker*>> Recruit(uint64_t count);
  absl::Status Start(Worker& worker, uint32_t cpu);
  void Serve(Worker& worker);

  const ThreadPin pin_;
  std::vector<Worker> workers_;  // One for each CPU.
  Mutex mutex_;
  Condition all_idle_;
  int busy_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_THREAD_TEAM_H_
