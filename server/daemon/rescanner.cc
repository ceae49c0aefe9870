#include "server/daemon/rescanner.h"

#include <utility>

#include "base/deferred.h"
#include "base/error.h"

namespace devbroker::server {

Rescanner::Rescanner(std::function<absl::Status()> scan)
    : scan_(std::move(scan)), thread_([this] {
        while (BeginScan()) EndScan(scan_());
      }) {}

Rescanner::~Rescanner() {
  Dismiss();
  thread_.join();
}

void Rescanner::Request(Done done) {
  Deferred after;
  const MutexLock lock(mutex_);
  if (!dismissed_.ok()) return after.Call(std::move(done), dismissed_);
  waiting_.push_back(std::move(done));
  changed_.NotifyOne();
}

void Rescanner::Dismiss() {
  Deferred after;
  const MutexLock lock(mutex_);
  dismissed_ = Error(reason::kShuttingDown, "the daemon is stopping; try again when it is back");
  for (Done& done : std::exchange(served_, {})) after.Call(std::move(done), dismissed_);
  for (Done& done : std::exchange(waiting_, {})) after.Call(std::move(done), dismissed_);
  changed_.NotifyOne();
}

bool Rescanner::scanning() const {
  const MutexLock lock(mutex_);
  return scanning_;
}

bool Rescanner::BeginScan() {
  const MutexLock lock(mutex_);
  while (waiting_.empty() && dismissed_.ok()) changed_.Wait(mutex_);
  served_ = std::exchange(waiting_, {});
  scanning_ = dismissed_.ok();
  return scanning_;
}

void Rescanner::EndScan(const absl::Status& status) {
  Deferred after;
  const MutexLock lock(mutex_);
  scanning_ = false;
  for (Done& done : std::exchange(served_, {})) after.Call(std::move(done), status);
}

}  // namespace devbroker::server
