// What callers are told of a job.

#ifndef DEVBROKER_SERVER_JOBS_JOB_REPORT_H_
#define DEVBROKER_SERVER_JOBS_JOB_REPORT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/drivers/segment.h"
#include "server/jobs/buffer.h"

namespace devbroker::server {

// Numbered like devbroker.v1.JobState.
enum class JobState : uint8_t { kQueued = 1, kRunning, kSucceeded, kFailed, kCancelled };

struct NonzeroSummary {
  uint64_t count = 0;
  uint64_t rank = 0;
  bool dry_run = false;

  uint64_t bytes() const { return count * rank * sizeof(int64_t); }
};

// Names one in-order queue of a lease. Empty ids stand for the default context and the partition.
struct QueueName {
  std::string lease_id;
  uint32_t partition = 0;
  std::string context_id;
  std::string sub_device_id;

  bool operator==(const QueueName&) const = default;
};

struct JobReport {
  std::string id;
  std::string owner;
  QueueName queue;     // Its lease id is empty for a job that borrows its device.
  std::string device;  // Empty until a job that borrows has been given one.
  bool simulated = false;
  uint64_t decision_id = 0;
  JobState state = JobState::kQueued;
  absl::Duration queue_time;
  absl::Duration device_time;
  absl::Time finish_time;
  absl::Status error;
  std::optional<NonzeroSummary> nonzero;
  std::optional<BufferInfo> buffer;  // The one that was made, or that is being downloaded.

  bool ended() const { return state >= JobState::kSucceeded; }
};

// The next stretch of a job's output.
struct Window {
  std::shared_ptr<Segment> segment;  // Keeps `bytes` alive.
  std::span<const std::byte> bytes;
};

// Hears of each window, and of the job's end, which may come with the last window. After a report
// that has not ended, the job goes on only when it is resumed, and then reuses the window's memory.
using Listener = std::function<void(const JobReport&, Window)>;

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_JOB_REPORT_H_
