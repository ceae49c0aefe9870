#include "client/cpp/transfer.h"

#include <utility>

#include "base/status_macros.h"

namespace devbroker::internal {

absl::Status BrokenStream() {
  return absl::InternalError("the daemon's answer does not match the size that it announced");
}

void ReportSent(const ChunkReader& data, const ProgressCallback& progress) {
  if (!progress) return;
  progress(
      {Progress::Direction::kSending, data.total_bytes() - data.left_bytes(), data.total_bytes()});
}

absl::Status Receiver::Take(absl::Span<const char> chunk) {
  if (chunk.size() > state_.total_bytes - state_.done_bytes) return BrokenStream();
  if (chunk.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(sink_(chunk));
  state_.done_bytes += chunk.size();
  if (progress_) progress_(state_);
  return absl::OkStatus();
}

absl::Status NonzeroAnswers::Count(const v1::NonzeroResult& counted) {
  if (std::exchange(counted_, true)) return BrokenStream();
  if (job_.output() == v1::NONZERO_OUTPUT_COORDINATES && !counted.dry_run()) {
    receiver_.Expect(counted.size_bytes());
  }
  return on_count_(counted);
}

absl::StatusOr<v1::Job> NonzeroAnswers::Finish() {
  if (!ended_ || (!ended_->has_error() && !(counted_ && receiver_.complete()))) {
    return BrokenStream();
  }
  return *std::move(ended_);
}

}  // namespace devbroker::internal
