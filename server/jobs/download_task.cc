#include "server/jobs/download_task.h"

#include <algorithm>
#include <utility>

#include "server/jobs/placement.h"

namespace devbroker::server {
namespace {

// A window that the daemon fills itself holds up the jobs' strand.
constexpr uint64_t kCopiedWindowBytes = uint64_t{1} << 20;

}  // namespace

DownloadTask::DownloadTask(Surroundings surroundings, std::shared_ptr<Site> site, JobReport report,
                           Listener listener, std::shared_ptr<Buffer> buffer, std::string client)
    : Task(surroundings, std::move(site), std::move(report), std::move(listener)),
      buffer_(std::move(buffer)),
      client_(std::move(client)) {
  mutable_report().buffer = buffer_->info();
}

void DownloadTask::Step(const Claim& claim) {
  const uint64_t total = buffer_->info().spec.bytes();
  if (total == 0) return EndStep(/*last=*/true);
  const std::shared_ptr<Segment>& host = buffer_->host();
  if (host != nullptr && (client_.empty() || client_ == host->client())) {
    return EndStep(/*last=*/true, {host, host->memory().first(total)});
  }
  if (window_.segment == nullptr) {
    const uint64_t most = host != nullptr ? kCopiedWindowBytes : kWindowBytes;
    absl::StatusOr<Window> window = TakeWindow(std::min(total, most), client_);
    if (!window.ok()) return Fail(window.status());
    window_ = *std::move(window);
  }
  const uint64_t bytes = std::min<uint64_t>(window_.bytes.size(), total - offset_);
  const auto deliver = [this, total, bytes] {
    offset_ += bytes;
    EndStep(offset_ == total, {window_.segment, window_.bytes.first(bytes)});
  };
  if (host != nullptr) {
    std::ranges::copy(host->memory().subspan(offset_, bytes), window_.segment->memory().begin());
    return deliver();
  }
  const Buffer::Allocation* source = buffer_->Source();
  if (source == nullptr) return Fail(LostError(*buffer_, claim.context->device()));
  const CallPurpose purpose{report().id, buffer_->info().id, CallPurpose::Kind::kTransfer};
  source->proxy->ReadBuffer(claim.Elsewhere(source->context, source->member).For(purpose),
                            buffer_->handle(), offset_, *window_.segment, bytes,
                            Continuation(deliver));
}

void DownloadTask::Release() {
  buffer_ = nullptr;
  window_ = {};
}

}  // namespace devbroker::server
