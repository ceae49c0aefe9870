#ifndef DEVBROKER_SERVER_JOBS_TASK_H_
#define DEVBROKER_SERVER_JOBS_TASK_H_

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "base/strand.h"
#include "server/clock/clock.h"
#include "server/jobs/host_memory.h"
#include "server/jobs/job_report.h"
#include "server/jobs/site.h"

namespace devbroker::server {

// Output leaves a device this much at a time.
inline constexpr uint64_t kWindowBytes = uint64_t{16} << 20;

// What every task needs.
struct Surroundings {
  Strand& strand;
  const Clock& clock;
  HostMemory& host_memory;
};

// A job or a download: work that runs in steps, each under a claim on its site and each giving at
// most one window of output. For the jobs' strand alone, except where noted.
class Task : public std::enable_shared_from_this<Task> {
 public:
  // `report` says who the task is for and where it runs. `listener` may be empty.
  Task(Surroundings surroundings, std::shared_ptr<Site> site, JobReport report, Listener listener);
  virtual ~Task() = default;

  // For any thread: go on after a window; end with JOB_CANCELLED.
  void Resume();
  void Cancel();

  const JobReport& report() const { return report_; }

  bool started() const { return phase_ != Phase::kQueued; }
  void Start();
  // Ends the task with `cause`: at once, or if a step is under way, when that has finished.
  void Abort(absl::Status cause);
  // Calls `observer` when the task has ended; at once if it already has. Until then, the result
  // can be given to Forget().
  using Observer = std::list<std::function<void()>>::iterator;
  Observer OnEnd(std::function<void()> observer);
  void Forget(Observer observer) { observers_.erase(observer); }

 protected:
  // Does some work, and calls EndStep() or Fail(), now or later.
  virtual void Step(const Claim& claim) = 0;
  // Such as "nonzero".
  virtual absl::string_view kind() const = 0;
  // Lets go of all that the task holds; its report may be kept long after.
  virtual void Release() = 0;

  void EndStep(bool last, Window window = {});
  void Fail(absl::Status error);
  // Ends the task well even if it was aborted, since its work can't be taken back.
  void Succeed() { End(absl::OkStatus()); }

  // Callbacks for any thread. On the strand, they call `then`, or fail the task on an error.
  Done Continuation(std::function<void()> then);
  template <typename T>
  Callback<T> ContinuationWith(std::function<void(const T&)> then) {
    return surroundings_.strand.Wrap(
        [self = shared_from_this(), then = std::move(then)](const absl::StatusOr<T>& result) {
          result.ok() ? then(*result) : self->Fail(result.status());
        });
  }

  // Opens the claim's context, places `buffer` in it unless that is null, and calls `then`.
  void WithContext(const Claim& claim, Buffer* buffer,
                   std::function<void(const std::shared_ptr<ContextProxy>&)> then);

  // Shared memory for a window of at most `wanted` bytes: fewer if the owner's quota is tight.
  absl::StatusOr<Window> TakeWindow(uint64_t wanted, const std::string& client);

  bool aborted() const { return !abort_.ok(); }
  JobReport& mutable_report() { return report_; }

 private:
  enum class Phase : uint8_t { kQueued, kClaiming, kStepping, kPaused, kEnded };

  void ClaimSite();
  void OnClaim(const absl::StatusOr<Claim>& claim);
  void End(absl::Status status, Window window = {});

  const Surroundings surroundings_;
  const Instant arrival_;
  std::shared_ptr<Site> site_;  // Null once it has ended.
  JobReport report_;
  Listener listener_;
  std::list<std::function<void()>> observers_;
  Phase phase_ = Phase::kQueued;
  absl::Status abort_;
};

absl::Status CancelledError();

// Calls `then` when all of `tasks` have ended, unless the result is called first, on the strand.
std::function<void()> WhenAllEnd(std::vector<std::shared_ptr<Task>> tasks,
                                 std::function<void()> then);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_JOBS_TASK_H_
