#include "server/jobs/nonzero_task.h"

#include <algorithm>
#include <utility>

#include "absl/numeric/int128.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace devbroker::server {
namespace {

// Half of the working memory that a driver allows beyond any budget. The rest is for staging.
constexpr uint64_t kAssuredMarkBytes = uint64_t{512} << 10;
// Not eight, since tiles have counts too, and the driver's pool rounds up.
constexpr uint64_t kMarksPerByte = 6;

absl::Status BlameMarks(const absl::Status& over_budget) {
  return MakeError(reason::kOverBudget,
                   absl::StrCat("the marks, a bit for each input element, do not fit unless the "
                                "result is streamed or only counted: ",
                                over_budget.message()),
                   DetailsOf(over_budget));
}

}  // namespace

NonzeroTask::NonzeroTask(Surroundings surroundings, std::shared_ptr<Site> site, JobReport report,
                         Listener listener, NonzeroJob job)
    : Task(surroundings, std::move(site), std::move(report), std::move(listener)),
      job_(std::move(job)),
      result_id_(job_.output == NonzeroOutput::kBuffer ? job_.workspace->buffers.NewId() : "") {}

void NonzeroTask::Step(const Claim& claim) {
  claim_ = claim;
  if (job_.dry_run || report().simulated) {
    mutable_report().nonzero = {job_.spec.elements(), job_.spec.shape().size(), /*dry_run=*/true};
    return EndStep(/*last=*/true);
  }
  if (job_.spec.elements() == 0) return OnCounted({.written = true});

  const bool inline_only = job_.output == NonzeroOutput::kOneWindow;
  if (window_.segment == nullptr && (inline_only || job_.output == NonzeroOutput::kWindows)) {
    const uint64_t worst_case = job_.spec.elements() * job_.spec.coordinate_bytes();
    absl::StatusOr<Window> window = TakeWindow(
        std::min(worst_case, inline_only ? kMaxInlineResultBytes : kWindowBytes), job_.client);
    if (!window.ok()) return Fail(window.status());
    window_ = *std::move(window);
  }
  WithContext(claim, job_.buffer.get(), [this](const auto& context) {
    context_ = context;
    Launch();
  });
}

void NonzeroTask::Release() {
  job_ = {};
  claim_ = {};
  context_ = nullptr;
  window_ = {};
}

void NonzeroTask::Launch() {
  const uint64_t left = job_.spec.elements() - next_element_;
  const uint64_t wanted = stretch_ == 0 ? left : std::min(stretch_, left);
  const uint64_t markable = Markable();
  const bool divisible =
      job_.output == NonzeroOutput::kWindows || job_.output == NonzeroOutput::kCount;
  const uint64_t elements = divisible ? std::min(wanted, markable) : wanted;
  const bool counts_a_part = stretch_ == 0 && elements < job_.spec.elements();
  NonzeroCall call{.spec = job_.spec,
                   .elements = {next_element_, elements},
                   .input = job_.host.get(),
                   .input_offset = job_.element_offset * hal::WidthOf(job_.spec.type())};
  if (job_.buffer != nullptr) call.input = job_.buffer->handle();
  if (window_.segment != nullptr && !counts_a_part) {
    call.output = window_.segment.get();
    call.output_limit = window_.bytes.size();
  } else if (job_.output == NonzeroOutput::kBuffer) {
    call.output = result_handle_;
    call.output_limit = budget().free();
  }
  const auto next =
      ContinuationWith<NonzeroOutcome>([this, elements](const NonzeroOutcome& outcome) {
        mutable_report().device_time += outcome.device_time;
        stretch_ == 0 ? OnCounting(outcome, elements) : OnStretch(outcome, elements);
      });
  context_->Nonzero(claim_.For({report().id, result_id_}), call,
                    [next, tight = elements > markable](absl::StatusOr<NonzeroOutcome> outcome) {
                      if (tight && HasReason(outcome.status(), reason::kOverBudget)) {
                        outcome = BlameMarks(outcome.status());
                      }
                      next(std::move(outcome));
                    });
}

uint64_t NonzeroTask::Markable() const {
  return (claim_.WorkingMemory() + kAssuredMarkBytes) * kMarksPerByte;
}

void NonzeroTask::OnCounting(NonzeroOutcome outcome, uint64_t elements) {
  rows_left_ += outcome.count;
  next_element_ += elements;
  if (next_element_ < job_.spec.elements()) return EndStep(/*last=*/false);
  next_element_ = 0;
  outcome.count = rows_left_;
  OnCounted(outcome);
}

void NonzeroTask::OnCounted(const NonzeroOutcome& outcome) {
  const NonzeroSummary summary{outcome.count, job_.spec.shape().size()};
  mutable_report().nonzero = summary;
  if (job_.output == NonzeroOutput::kCount) return EndStep(/*last=*/true);
  if (job_.output == NonzeroOutput::kBuffer) {
    const absl::Status kept = KeepResult(outcome);
    return kept.ok() ? EndStep(/*last=*/true) : Fail(WithDetail(kept, "count", outcome.count));
  }
  if (outcome.written || summary.bytes() == 0) return EndStep(/*last=*/true, Rows(outcome.count));
  if (job_.output == NonzeroOutput::kOneWindow && summary.bytes() <= kMaxInlineResultBytes) {
    return Fail(MakeError(
        reason::kLimitExceeded,
        absl::StrCat("the result needs ", FormatBytes(summary.bytes()), " of host memory, and ",
                     Quote(report().owner), " has ", FormatBytes(window_.bytes.size()),
                     " left (the daemon's memory.host_quota); use StreamNonzero"),
        {{"count", absl::StrCat(summary.count)}, {"needed_bytes", absl::StrCat(summary.bytes())}}));
  }
  if (job_.output == NonzeroOutput::kOneWindow) {
    return Fail(MakeError(
        reason::kResultTooLarge,
        absl::StrCat("the result has ", Plural(summary.count, "row"), ", ",
                     FormatBytes(summary.bytes()),
                     ", which is too much for one reply; use StreamNonzero"),
        {{"count", absl::StrCat(summary.count)}, {"needed_bytes", absl::StrCat(summary.bytes())}}));
  }
  // A stretch of evenly spread hits fills three quarters of a window. One with no more elements
  // than the window has rows always fits.
  const absl::uint128 even = absl::uint128(job_.spec.elements()) * window_rows() * 3 / 4 /
                             std::max(outcome.count, window_rows());
  stretch_ = std::max(window_rows(), static_cast<uint64_t>(even));
  EndStep(/*last=*/false);
}

void NonzeroTask::OnStretch(const NonzeroOutcome& outcome, uint64_t elements) {
  if (!outcome.written && elements > window_rows()) {
    stretch_ = std::max(window_rows(), elements / 2);  // The hits are clustered.
    return EndStep(/*last=*/false);
  }
  next_element_ += elements;
  const bool input_ended = next_element_ == job_.spec.elements();
  if (!outcome.written || outcome.count > rows_left_ ||
      (input_ended && outcome.count < rows_left_)) {
    return Fail(job_.host != nullptr && !job_.client.empty()
                    ? Error(reason::kBadTensor, "the input changed after its hits were counted")
                    : Error(reason::kDriverError, "the driver's windows disagree with its count"));
  }
  if (outcome.count < window_rows() / 4) stretch_ = elements * 2;
  rows_left_ -= outcome.count;
  EndStep(/*last=*/rows_left_ == 0, Rows(outcome.count));
}

absl::Status NonzeroTask::KeepResult(const NonzeroOutcome& outcome) {
  ASSIGN_OR_RETURN(
      hal::TensorSpec spec,
      hal::TensorSpec::Create(hal::DataType::kInt64, {outcome.count, job_.spec.shape().size()}));
  const uint64_t bytes = spec.bytes();
  // An upload may have taken the room while the job ran.
  std::optional<Budget::Charge> charge =
      outcome.written ? budget().Take(std::max(bytes, outcome.allocated_bytes)) : std::nullopt;
  if (!charge) {
    if (outcome.written) context_->FreeBuffer(result_handle_);
    const bool only_marks_in_the_way = bytes <= budget().free();
    return budget().Refusal(
        absl::StrCat("the result, of ", Plural(outcome.count, "row"), ","), bytes,
        absl::StrCat(
            only_marks_in_the_way ? "the job also needs a bit for each input element; " : "",
            "stream the result, delete a buffer or lease more memory"));
  }
  const auto buffer = std::make_shared<Buffer>(
      BufferInfo{result_id_, report().queue.lease_id, report().queue.partition, std::move(spec)},
      *std::move(charge), nullptr, result_handle_);
  if (bytes > 0) buffer->Arrive({claim_.context, context_, claim_.options.member});
  if (aborted()) return absl::OkStatus();  // EndStep() reports it, and the buffer is freed.
  RETURN_IF_ERROR(job_.workspace->buffers.Add(buffer));
  mutable_report().buffer = buffer->info();
  return absl::OkStatus();
}

Window NonzeroTask::Rows(uint64_t count) const {
  return {window_.segment, window_.bytes.first(count * job_.spec.coordinate_bytes())};
}

}  // namespace devbroker::server
