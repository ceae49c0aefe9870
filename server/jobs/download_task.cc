#include "server/jobs/download_task.h"

#include <algorithm>
#include <utility>

namespace devbroker::server {

DownloadTask::DownloadTask(Surroundings surroundings, std::shared_ptr<Site> site, JobReport report,
                           Listener listener, std::shared_ptr<Buffer> buffer)
    : Task(surroundings, std::move(site), std::move(report), std::move(listener)),
      buffer_(std::move(buffer)) {
  mutable_report().buffer = buffer_->info;
}

void DownloadTask::Step(const Claim& claim) {
  const uint64_t total = buffer_->info.spec.bytes();
  if (total == 0) return EndStep(/*last=*/true);
  if (buffer_->host != nullptr) {
    return EndStep(/*last=*/true, {buffer_->host, buffer_->host->memory().first(total)});
  }
  if (window_.segment == nullptr) {
    absl::StatusOr<Window> window = TakeWindow(std::min(total, kWindowBytes));
    if (!window.ok()) return Fail(window.status());
    window_ = *std::move(window);
  }
  WithContext(claim, buffer_.get(), [this, total, options = claim.options](const auto& context) {
    const uint64_t bytes = std::min<uint64_t>(window_.bytes.size(), total - offset_);
    context->ReadBuffer(options, buffer_->handle, offset_, *window_.segment, bytes,
                        Continuation([this, total, bytes] {
                          offset_ += bytes;
                          EndStep(offset_ == total, {window_.segment, window_.bytes.first(bytes)});
                        }));
  });
}

void DownloadTask::Release() {
  buffer_ = nullptr;
  window_ = {};
}

}  // namespace devbroker::server
