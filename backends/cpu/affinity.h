// Which hardware threads a thread may run on.

#ifndef DEVBROKER_BACKENDS_CPU_AFFINITY_H_
#define DEVBROKER_BACKENDS_CPU_AFFINITY_H_

#include <pthread.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace devbroker::cpu {

// The operating system's numbers for some hardware threads.
using CpuList = std::vector<uint32_t>;

// Ascending.
absl::StatusOr<CpuList> AffinityOf(pthread_t thread);

absl::Status SetAffinity(pthread_t thread, const CpuList& cpus);

// Keeps the thread that owns it on some CPUs. A thread may own several: the one applied last holds,
// and destroying that one gives the thread its first affinity back.
class ThreadPin {
 public:
  explicit ThreadPin(CpuList cpus) : cpus_(std::move(cpus)) {}
  ThreadPin(const ThreadPin&) = delete;
  ThreadPin& operator=(const ThreadPin&) = delete;
  ~ThreadPin();

  // Makes no system call if this pin already holds.
  absl::Status Apply() const;

  const CpuList& cpus() const { return cpus_; }

 private:
  const CpuList cpus_;
};

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_AFFINITY_H_
