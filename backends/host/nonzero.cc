#include "backends/host/nonzero.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"

namespace devbroker::host {
namespace {

// Each piece is a launch and a copy, so a crowded job waits for this much rather than take less.
constexpr uint64_t kMinStagingBytes = uint64_t{32} << 10;
constexpr uint64_t kMaxStagingBytes = uint64_t{32} << 20;

// The largest block that `bytes` may be kept in.
uint64_t Roomiest(uint64_t bytes) { return bytes + bytes / 8; }

bool Suits(uint64_t block_bytes, uint64_t bytes) {
  return bytes > 0 && bytes <= block_bytes && block_bytes <= Roomiest(bytes);
}

// One run of a job. It owns the memory that the queue's work uses.
class Run {
 public:
  Run(const NonzeroJob& job, MemoryPool& pool, TracedQueue& queue)
      : job_(job), context_(pool.context()), queue_(queue), account_(pool, queue.untraced()) {}

  absl::StatusOr<NonzeroResult> Execute() {
    absl::Status status = Count();
    if (status.ok()) status = Write();
    // Also after a failure: the memory must outlive the work.
    const absl::StatusOr<absl::Duration> time = queue_.Finish();
    status.Update(time.status());
    RETURN_IF_ERROR(status);
    result_.device_time = *time + account_.device_time();
    if (result_.kept != nullptr) account_.Keep(result_.kept);
    return std::move(result_);
  }

  bool gave_way() const { return account_.gave_way(); }

 private:
  hal::Marks marks() const { return {marks_.get(), job_.elements.count}; }

  // Takes a staging block for pieces of `bytes`, and returns the size of a piece: a multiple of
  // `granule`, unless one piece is enough.
  absl::StatusOr<uint64_t> TakeStaging(uint64_t bytes, uint64_t granule) {
    const uint64_t least = std::min(bytes, std::max(granule, kMinStagingBytes));
    // Powers of two are reused more often than exact sizes.
    const uint64_t wanted =
        std::max(least, std::min({std::bit_ceil(bytes), account_.available(), kMaxStagingBytes}));
    ASSIGN_OR_RETURN(staging_, account_.TakeAtLeast(least, wanted, kMaxStagingBytes));
    return staging_->size() >= bytes ? bytes : staging_->size() / granule * granule;
  }

  absl::Status Count() {
    const uint64_t bytes = context_.MarksBytes(job_.elements.count);
    ASSIGN_OR_RETURN(marks_, account_.Take(bytes, Roomiest(bytes)));
    RETURN_IF_ERROR(Mark());
    RETURN_IF_ERROR(WriteAhead());
    ASSIGN_OR_RETURN(result_.count, queue_.CountMarks(marks()));
    staging_.reset();
    return absl::OkStatus();
  }

  absl::Status Mark() {
    const hal::ElementTest test = hal::TestFor(job_.spec.type());
    const uint64_t offset = job_.elements.first * test.width;
    const hal::Range all{0, job_.elements.count};
    if (const auto* resident = std::get_if<hal::Address>(&job_.input)) {
      return queue_.MarkNonzero({resident->buffer, resident->offset + offset}, test, all, marks());
    }
    const HostMemory input =
        std::get<HostMemory>(job_.input).subspan(offset, all.count * test.width);
    wrapped_ = context_.Wrap(input);
    if (wrapped_ != nullptr) return queue_.MarkNonzero({wrapped_.get()}, test, all, marks());

    ASSIGN_OR_RETURN(const uint64_t step,
                     TakeStaging(input.size(), hal::kMarkAlignment * test.width));
    for (uint64_t start = 0; start < input.size(); start += step) {
      const HostMemory piece = input.subspan(start, std::min(step, input.size() - start));
      RETURN_IF_ERROR(queue_.Write(piece, {staging_.get()}));
      RETURN_IF_ERROR(queue_.MarkNonzero({staging_.get()}, test,
                                         {start / test.width, piece.size() / test.width}, marks()));
    }
    return absl::OkStatus();
  }

  absl::Status WriteAhead() {
    const auto* keep = std::get_if<KeepOnDevice>(&job_.output);
    const uint64_t row = job_.spec.coordinate_bytes();
    if (keep == nullptr || keep->forecast == nullptr || !keep->forecast->steady || row == 0 ||
        !std::holds_alternative<hal::Address>(job_.input) || !queue_.WritesAhead()) {
      return absl::OkStatus();
    }
    const uint64_t bytes = keep->forecast->block_bytes;
    if (bytes < row || bytes > keep->limit) return absl::OkStatus();
    guess_ = account_.TakeIdle(bytes, bytes);
    return guess_ == nullptr ? absl::OkStatus() : WriteRows({0, bytes / row}, *guess_);
  }

  absl::Status Write() {
    const uint64_t bytes = result_.count * job_.spec.coordinate_bytes();
    if (const auto* host = std::get_if<HostMemory>(&job_.output)) {
      result_.written = bytes <= host->size();
      if (result_.written && bytes > 0) return WriteToHost(host->first(bytes));
    } else if (const auto* keep = std::get_if<KeepOnDevice>(&job_.output)) {
      result_.written = bytes <= keep->limit;
      if (guess_ != nullptr && !Suits(guess_->size(), bytes)) guess_.reset();
      if (result_.written && bytes > 0) RETURN_IF_ERROR(WriteToDevice(bytes, keep->limit));
      if (keep->forecast != nullptr) {
        *keep->forecast = {result_.kept == nullptr ? 0 : result_.kept->size(),
                           Suits(keep->forecast->block_bytes, bytes)};
      }
    }
    return absl::OkStatus();
  }

  absl::Status WriteToDevice(uint64_t bytes, uint64_t limit) {
    const bool done = guess_ != nullptr;
    absl::StatusOr<MemoryPool::Block> block =
        done ? std::move(guess_) : account_.Take(bytes, std::min(limit, Roomiest(bytes)));
    if (HasReason(block.status(), reason::kOverBudget) && !gave_way()) {
      result_.written = false;
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(result_.kept, std::move(block));
    queue_.Record(wire::Call::KIND_ALLOCATION, result_.kept->size());
    return done ? absl::OkStatus() : WriteRows({0, result_.count}, *result_.kept);
  }

  absl::Status WriteToHost(HostMemory output) {
    wrapped_ = context_.Wrap(output);
    if (wrapped_ != nullptr) return WriteRows({0, result_.count}, *wrapped_);

    const uint64_t row = job_.spec.coordinate_bytes();
    ASSIGN_OR_RETURN(const uint64_t step, TakeStaging(output.size(), row));
    for (uint64_t start = 0; start < output.size(); start += step) {
      const HostMemory piece = output.subspan(start, std::min(step, output.size() - start));
      RETURN_IF_ERROR(WriteRows({start / row, piece.size() / row}, *staging_));
      RETURN_IF_ERROR(queue_.Read({staging_.get()}, piece));
    }
    return absl::OkStatus();
  }

  absl::Status WriteRows(hal::Range hits, hal::Buffer& output) {
    return queue_.WriteCoordinates(marks(), job_.spec.shape(), job_.elements.first, hits,
                                   {&output});
  }

  const NonzeroJob& job_;
  hal::Context& context_;
  TracedQueue& queue_;
  MemoryPool::Account account_;  // Before the blocks, which it outlives.
  MemoryPool::Block marks_;
  MemoryPool::Block staging_;
  MemoryPool::Block guess_;  // From WriteAhead().
  std::unique_ptr<hal::Buffer> wrapped_;
  NonzeroResult result_;
};

}  // namespace

absl::StatusOr<NonzeroResult> RunNonzero(const NonzeroJob& job, MemoryPool& pool,
                                         TracedQueue& queue) {
  if (job.elements.count == 0) {
    return NonzeroResult{.written = !std::holds_alternative<CountOnly>(job.output)};
  }
  while (true) {
    Run run(job, pool, queue);
    absl::StatusOr<NonzeroResult> result = run.Execute();
    if (!run.gave_way()) return result;
  }
}

}  // namespace devbroker::host
