#include "server/jobs/download_task.h"

#include <algorithm>
#include <utility>

#include "server/jobs/placement.h"

namespace devbroker::server {

DownloadTask::DownloadTask(Surroundings surroundings, std::shared_ptr<Site> site, JobReport report,
                           Listener listener, std::shared_ptr<Buffer> buffer)
    : Task(surroundings, std::move(site), std::move(report), std::move(listener)),
      buffer_(std::move(buffer)) {
  mutable_report().buffer = buffer_->info();
}

void DownloadTask::Step(const Claim& claim) {
  const uint64_t total = buffer_->info().spec.bytes();
  if (total == 0) return EndStep(/*last=*/true);
  if (buffer_->host() != nullptr) {
    return EndStep(/*last=*/true, {buffer_->host(), buffer_->host()->memory().first(total)});
  }
  const Buffer::Allocation* source = buffer_->Source();
  if (source == nullptr) return Fail(LostError(*buffer_, claim.context->device()));
  if (window_.segment == nullptr) {
    absl::StatusOr<Window> window = TakeWindow(std::min(total, kWindowBytes));
    if (!window.ok()) return Fail(window.status());
    window_ = *std::move(window);
  }
  const uint64_t bytes = std::min<uint64_t>(window_.bytes.size(), total - offset_);
  const CallPurpose purpose{report().id, buffer_->info().id, CallPurpose::Kind::kTransfer};
  source->proxy->ReadBuffer(
      claim.Elsewhere(source->context, source->member).For(purpose), buffer_->handle(), offset_,
      *window_.segment, bytes, Continuation([this, total, bytes] {
        offset_ += bytes;
        EndStep(offset_ == total, {window_.segment, window_.bytes.first(bytes)});
      }));
}

void DownloadTask::Release() {
  buffer_ = nullptr;
  window_ = {};
}

}  // namespace devbroker::server
