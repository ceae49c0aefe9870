#include "backends/cpu/affinity.h"

#include <sched.h>

#include <array>

#include "absl/strings/str_join.h"
#include "backends/cpu/system_error.h"
#include "base/status_macros.h"

namespace devbroker::cpu {
namespace {

// The most that Linux can be configured for. One cpu_set_t holds only 1,024.
constexpr uint32_t kMaxCpus = 8192;
using CpuMask = std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE>;

thread_local const ThreadPin* holding_pin = nullptr;
thread_local CpuList unpinned_cpus;

}  // namespace

absl::StatusOr<CpuList> AffinityOf(pthread_t thread) {
  CpuMask mask = {};
  if (const int code = pthread_getaffinity_np(thread, sizeof(mask), mask.data()); code != 0) {
    return SystemError(reason::kDriverError, "can't read a thread's CPU affinity", code);
  }
  CpuList cpus;
  for (uint32_t cpu = 0; cpu < kMaxCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(mask), mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

absl::Status SetAffinity(pthread_t thread, const CpuList& cpus) {
  CpuMask mask = {};
  for (const uint32_t cpu : cpus) CPU_SET_S(cpu, sizeof(mask), mask.data());
  if (const int code = pthread_setaffinity_np(thread, sizeof(mask), mask.data()); code != 0) {
    return SystemError(reason::kDriverError,
                       absl::StrCat("can't pin a thread to CPUs ", absl::StrJoin(cpus, ","),
                                    ", which may be offline or outside the daemon's cpuset"),
                       code);
  }
  return absl::OkStatus();
}

ThreadPin::~ThreadPin() {
  if (holding_pin != this) return;
  holding_pin = nullptr;
  // This fails only if all those CPUs have gone, and then there is nothing to give back.
  SetAffinity(pthread_self(), unpinned_cpus).IgnoreError();
}

absl::Status ThreadPin::Apply() const {
  if (holding_pin == this) return absl::OkStatus();
  if (holding_pin == nullptr) {
    ASSIGN_OR_RETURN(unpinned_cpus, AffinityOf(pthread_self()));
  }
  RETURN_IF_ERROR(SetAffinity(pthread_self(), cpus_));
  holding_pin = this;
  return absl::OkStatus();
}

}  // namespace devbroker::cpu
