#ifndef DEVBROKER_SERVER_JOBS_NONZERO_TASK_H_
#define DEVBROKER_SERVER_JOBS_NONZERO_TASK_H_

#include <cstdint>
#include <memory>

#include "backends/hal/tensor.h"
#include "server/jobs/task.h"
#include "server/jobs/workspace.h"

namespace devbroker::server {

// The most coordinates that one reply carries, well within gRPC's default limit of 4 MiB.
inline constexpr uint64_t kMaxInlineResultBytes = uint64_t{3} << 20;

enum class NonzeroOutput : uint8_t {
  kWindows,    // The coordinates, at any size.
  kOneWindow,  // The coordinates, or RESULT_TOO_LARGE past kMaxInlineResultBytes.
  kBuffer,
  kCount,
};

// A nonzero job that has passed its checks.
struct NonzeroJob {
  hal::TensorSpec spec;
  // The input is in one of these, unless it has no bytes or this is a dry run.
  std::shared_ptr<Segment> host;
  std::shared_ptr<Buffer> buffer;
  uint64_t element_offset = 0;  // In the buffer.
  NonzeroOutput output = NonzeroOutput::kWindows;
  bool dry_run = false;
  std::shared_ptr<Workspace> workspace;  // Null without a lease.
  std::string client;                    // The Segment::client() of its input and its windows.
};

// The first step counts the whole input, and writes the result if it fits one window. Otherwise
// each further step is a nonzero of its own over the next stretch of the input, so the driver keeps
// nothing between steps. The count too goes by stretches if the marks of the whole would not fit.
class NonzeroTask final : public Task {
 public:
  NonzeroTask(Surroundings surroundings, std::shared_ptr<Site> site, JobReport report,
              Listener listener, NonzeroJob job);

 private:
  void Step(const Claim& claim) override;
  absl::string_view kind() const override { return "nonzero"; }
  void Release() override;

  void Launch();
  void OnCounting(NonzeroOutcome outcome, uint64_t elements);
  void OnCounted(const NonzeroOutcome& outcome);
  void OnStretch(const NonzeroOutcome& outcome, uint64_t elements);
  absl::Status KeepResult(const NonzeroOutcome& outcome);

  Budget& budget() const { return *claim_.budget; }
  // How many elements can surely be marked in the memory that is free.
  uint64_t Markable() const;
  uint64_t window_rows() const { return window_.bytes.size() / job_.spec.coordinate_bytes(); }
  Window Rows(uint64_t count) const;

  NonzeroJob job_;
  Claim claim_;  // Of the latest step, as is its open context.
  std::shared_ptr<ContextProxy> context_;
  const std::string result_id_;  // Empty unless the result is kept.
  const BufferHandle result_handle_ = NewBufferHandle();
  Window window_;
  uint64_t stretch_ = 0;  // The elements of a further step; 0 until the count is known.
  uint64_t next_element_ = 0;
  uint64_t rows_left_ = 0;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_NONZERO_TASK_H_
