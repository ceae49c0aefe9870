// What callers ask of the dispatcher.

#ifndef DEVBROKER_SERVER_JOBS_REQUESTS_H_
#define DEVBROKER_SERVER_JOBS_REQUESTS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "absl/time/time.h"
#include "backends/hal/tensor.h"
#include "server/jobs/add_scalar_task.h"
#include "server/jobs/nonzero_task.h"
#include "server/jobs/queue.h"
#include "server/selection/selector.h"

namespace devbroker::server {

// A buffer, or if `shape` is set, some consecutive elements of it.
struct BufferView {
  std::string buffer_id;
  uint64_t element_offset = 0;
  std::optional<hal::Shape> shape;
};

struct NonzeroRequest {
  std::variant<Selector, QueueName> target;
  std::variant<hal::TensorSpec, BufferView> input;
  NonzeroOutput output = NonzeroOutput::kWindows;
  bool dry_run = false;
  std::string client;  // See NonzeroJob.
};

struct AddScalarRequest {
  QueueName queue;
  BufferView buffer;
  int32_t value = 0;
};

// A job that may run. If a nonzero's `host` is set, the caller fills it with the input first.
struct AdmittedJob {
  std::string owner;
  std::variant<Selector, Queue> target;
  std::variant<NonzeroJob, AddScalarJob> job;
};

// A buffer that has its place in the budget. The caller fills `buffer->host()`, if there is one,
// and then adds the buffer to `workspace->buffers`.
struct AdmittedUpload {
  std::shared_ptr<Workspace> workspace;
  std::shared_ptr<Buffer> buffer;
  Activity::Use use;
};

struct WholeLease {
  std::string id;
};
struct DeviceIndex {
  uint32_t index = 0;
};
using SynchronizeTarget = std::variant<Selector, DeviceIndex, WholeLease, QueueName>;

struct Synchronized {
  std::string device;
  absl::Time finish_time;
  absl::Duration waited;
  bool simulated = false;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_REQUESTS_H_
