#include "server/jobs/task.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "server/jobs/placement.h"
#include "server/metrics/meters.h"

namespace devbroker::server {
namespace {

// It observes one task at a time, and that task alone keeps it alive.
struct Wait : std::enable_shared_from_this<Wait> {
  void Advance() {
    while (!tasks.empty() && tasks.back()->report().ended()) tasks.pop_back();
    if (tasks.empty()) return then();
    observer = tasks.back()->OnEnd([self = shared_from_this()] { self->Advance(); });
  }

  std::vector<std::shared_ptr<Task>> tasks;  // The latest first.
  std::function<void()> then;
  Task::Observer observer;
};

}  // namespace

Task::Task(Surroundings surroundings, std::shared_ptr<Site> site, JobReport report,
           Listener listener)
    : surroundings_(surroundings),
      arrival_(surroundings.clock.Now()),
      site_(std::move(site)),
      report_(std::move(report)),
      listener_(std::move(listener)) {
  report_.id = RandomId("job");
}

void Task::Resume() {
  surroundings_.strand.Run([self = shared_from_this()] {
    if (self->phase_ == Phase::kPaused) self->ClaimSite();
  });
}

void Task::Cancel() {
  surroundings_.strand.Run([self = shared_from_this()] { self->Abort(CancelledError()); });
}

void Task::Start() {
  if (phase_ == Phase::kQueued) ClaimSite();
}

void Task::Abort(absl::Status cause) {
  abort_.Update(std::move(cause));
  if (phase_ == Phase::kClaiming) site_->Withdraw();
  if (phase_ == Phase::kQueued || phase_ == Phase::kPaused) End(abort_);
}

Task::Observer Task::OnEnd(std::function<void()> observer) {
  if (phase_ != Phase::kEnded) return observers_.insert(observers_.end(), std::move(observer));
  observer();
  return {};
}

void Task::ClaimSite() {
  phase_ = Phase::kClaiming;
  site_->Enter([self = shared_from_this()](const auto& claim) { self->OnClaim(claim); });
}

void Task::OnClaim(const absl::StatusOr<Claim>& claim) {
  if (!claim.ok()) return End(aborted() ? abort_ : claim.status());
  phase_ = Phase::kStepping;
  if (aborted()) return Fail(abort_);
  if (report_.state == JobState::kQueued) {
    report_.state = JobState::kRunning;
    report_.queue_time = absl::FromChrono(surroundings_.clock.Now() - arrival_);
    report_.device = claim->context->device().id;
    report_.simulated = claim->context->device().simulated();
    report_.decision_id = claim->decision_id;
  }
  Step(*claim);
}

void Task::EndStep(bool last, Window window) {
  if (aborted()) return Fail(abort_);
  if (last) return End(absl::OkStatus(), std::move(window));
  if (window.bytes.empty()) return ClaimSite();
  phase_ = Phase::kPaused;
  site_->Pause();
  listener_(report_, std::move(window));
}

void Task::Fail(absl::Status error) { End(aborted() ? abort_ : std::move(error)); }

void Task::End(absl::Status status, Window window) {
  const std::shared_ptr<Task> self = shared_from_this();  // An observer may drop the last other.
  const std::shared_ptr<Site> site = std::move(site_);    // Kept for the observers.
  site->Leave();
  if (report_.state == JobState::kQueued) {
    report_.queue_time = absl::FromChrono(surroundings_.clock.Now() - arrival_);
  }
  phase_ = Phase::kEnded;
  report_.state = status.ok() ? JobState::kSucceeded : JobState::kFailed;
  if (HasReason(status, reason::kJobCancelled)) report_.state = JobState::kCancelled;
  report_.error = std::move(status);
  report_.finish_time = surroundings_.clock.WallNow();
  meters::JobEnded(kind(), report_.error, absl::FromChrono(surroundings_.clock.Now() - arrival_));
  Release();  // Before anyone is told, so that their next call finds the memory free.
  if (const Listener listener = std::exchange(listener_, nullptr))
    listener(report_, std::move(window));
  for (const std::function<void()>& observer : std::exchange(observers_, {})) observer();
}

Done Task::Continuation(std::function<void()> then) {
  return surroundings_.strand.Wrap(
      [self = shared_from_this(), then = std::move(then)](const absl::Status& status) {
        status.ok() ? then() : self->Fail(status);
      });
}

void Task::WithContext(const Claim& claim, Buffer* buffer,
                       std::function<void(const std::shared_ptr<ContextProxy>&)> then) {
  if (buffer != nullptr && buffer->lost()) return Fail(LostError(*buffer, claim.context->device()));
  claim.context->Open(surroundings_.strand, [this, self = shared_from_this(), claim, buffer,
                                             then = std::move(then)](const auto& opened) {
    if (!opened.ok()) return Fail(opened.status());
    if (buffer == nullptr || buffer->CurrentIn(*claim.context)) return then(*opened);
    Place(*buffer, claim, *opened, report_, surroundings_,
          [self, context = *opened, then](const absl::Status& placed) {
            placed.ok() ? then(context) : self->Fail(placed);
          });
  });
}

absl::StatusOr<Window> Task::TakeWindow(uint64_t wanted, const std::string& client) {
  ASSIGN_OR_RETURN(
      const std::shared_ptr<Segment> segment,
      surroundings_.host_memory.Take(report_.owner, wanted, HostMemory::Fit::kWindow, client));
  // A smaller segment than was wanted still ends between elements.
  return Window{segment, segment->memory().first(std::min(wanted, segment->memory().size()))};
}

absl::Status CancelledError() { return Error(reason::kJobCancelled, "the job was cancelled"); }

std::function<void()> WhenAllEnd(std::vector<std::shared_ptr<Task>> tasks,
                                 std::function<void()> then) {
  const auto wait = std::make_shared<Wait>();
  std::ranges::reverse(tasks);
  wait->tasks = std::move(tasks);
  wait->then = std::move(then);
  wait->Advance();
  return [weak = std::weak_ptr(wait)] {
    if (const std::shared_ptr<Wait> left = weak.lock()) left->tasks.back()->Forget(left->observer);
  };
}

}  // namespace devbroker::server
