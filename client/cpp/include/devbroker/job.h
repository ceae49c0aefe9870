// What goes into a job, and what comes out.

#ifndef DEVBROKER_JOB_H_
#define DEVBROKER_JOB_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "devbroker/buffer.h"
#include "devbroker/target.h"
#include "devbroker/tensor.h"
#include "devbroker/v1/job.pb.h"

namespace devbroker {

// A job's tensor: a HostTensor, a Buffer or a window of one.
class Input {
 public:
  // NOLINTBEGIN(google-explicit-constructor): each of these is an input.
  Input(HostTensor tensor) : value_(std::move(tensor)) {}
  Input(const Buffer& buffer) : value_(BufferView{buffer.description(), std::nullopt}) {}
  Input(BufferView view) : value_(std::move(view)) {}
  // NOLINTEND(google-explicit-constructor)

  // Exactly one of these is not null.
  const HostTensor* host() const { return std::get_if<HostTensor>(&value_); }
  const BufferView* view() const { return std::get_if<BufferView>(&value_); }

 private:
  std::variant<HostTensor, BufferView> value_;
};

enum class Output : uint8_t {
  kCoordinates,  // They come back to the caller.
  kBuffer,       // They stay on the device. Needs a lease.
  kCount,        // They are only counted.
};

// Takes coordinates as they arrive, so that they need not fit in the caller's memory. A callback's
// error ends the call, and is the call's result. The call can still fail after the last row.
struct CoordinateSink {
  // Optional. Called once, before any row, with the count and the shape; also in a dry run.
  std::function<absl::Status(const v1::NonzeroResult& counted)> on_count;
  // Called with one or more whole rows. Never called for rank 0, whose rows are empty.
  std::function<absl::Status(absl::Span<const int64_t> rows)> on_rows;
};

struct NonzeroOptions {
  Target target;
  Output output = Output::kCoordinates;
  // Runs nothing and reads no data. The result's figures are the worst case.
  bool dry_run = false;
  // If it has `on_rows`, the coordinates go there and not into the result.
  CoordinateSink sink;
  ProgressCallback progress;
  // Past it, the call fails with DEADLINE_EXCEEDED.
  absl::Duration timeout = absl::InfiniteDuration();
};

struct NonzeroResult {
  uint64_t count() const { return job.nonzero().count(); }
  // [count, rank].
  Shape shape() const { return {job.nonzero().shape().begin(), job.nonzero().shape().end()}; }
  // Nothing ran, because of the option or because the device is simulated.
  bool dry_run() const { return job.nonzero().dry_run(); }

  // Has the device, the queue time and the device time.
  v1::Job job;
  // For Output::kCoordinates with no sink: row after row.
  std::vector<int64_t> coordinates;
  // For Output::kBuffer. A dry run has neither this nor coordinates.
  Buffer buffer;
};

struct AddScalarOptions {
  Target target;
  // Past it, the call fails with DEADLINE_EXCEEDED, and the number may or may not have been added.
  absl::Duration timeout = absl::InfiniteDuration();
};

// What every submitted job offers. Destruction does not cancel the job. The const methods are
// thread-safe, and can be called while another thread waits.
class SubmittedJob {
 public:
  // For the library's own use.
  SubmittedJob(std::shared_ptr<const internal::Connection> connection, const v1::Job& description);
  SubmittedJob(SubmittedJob&& other) noexcept = default;
  SubmittedJob& operator=(SubmittedJob&& other) noexcept = default;

  const std::string& id() const { return id_; }

  // The job's state now.
  absl::StatusOr<v1::Job> Poll() const;

  // Drops the job if it is queued, and leaves it alone if it has ended. A running nonzero's result
  // is discarded, and an add_scalar whose kernel has started goes on. Returns the job's state.
  absl::StatusOr<v1::Job> Cancel() const;

 protected:
  const std::shared_ptr<const internal::Connection>& connection() const { return connection_; }

  // The job once it has succeeded, or its failure.
  absl::StatusOr<v1::Job> AwaitSuccess(absl::Duration timeout) const;

 private:
  std::shared_ptr<const internal::Connection> connection_;
  std::string lease_id_;
  std::string id_;
};

// A job that Client::SubmitNonzero() has queued. A result buffer that Wait() never took lasts until
// the lease ends.
class Job : public SubmittedJob {
 public:
  using SubmittedJob::SubmittedJob;

  // Waits for the job's end, and returns its result or its failure (JOB_CANCELLED if it was
  // cancelled). Only the first result has the buffer. After a timeout the job goes on.
  absl::StatusOr<NonzeroResult> Wait(absl::Duration timeout = absl::InfiniteDuration());

 private:
  bool buffer_taken_ = false;
};

// A job that Client::SubmitAddScalar() has queued.
class AddScalarJob : public SubmittedJob {
 public:
  using SubmittedJob::SubmittedJob;

  // Waits for the job's end, and returns its description or its failure (JOB_CANCELLED if it was
  // cancelled). After a timeout the job goes on.
  absl::StatusOr<v1::Job> Wait(absl::Duration timeout = absl::InfiniteDuration()) const {
    return AwaitSuccess(timeout);
  }
};

}  // namespace devbroker

#endif  // DEVBROKER_JOB_H_
