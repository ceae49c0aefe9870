#ifndef DEVBROKER_SERVER_DRIVERS_DRIVER_PROCESS_H_
#define DEVBROKER_SERVER_DRIVERS_DRIVER_PROCESS_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>

#include "backends/host/channel.h"
#include "backends/host/wire.h"
#include "base/callback.h"
#include "base/mutex.h"
#include "server/drivers/child.h"
#include "server/drivers/driver_call.h"
#include "server/drivers/segment.h"

namespace devbroker::server {

// One run of a driver program. No call waits for the driver. Thread-safe.
//
// When the process ends, for whatever reason, every call fails with DEVICE_LOST; they do so only
// once it is gone, and its memory with it. If the system could not load the program for want of a
// library, the error has the detail `missing_library`.
class DriverProcess : public std::enable_shared_from_this<DriverProcess> {
 public:
  // `name` stands for the process in errors and in the log, where its own output goes too. With
  // `linger`, the thread that takes its replies stays awake for a moment after each.
  static absl::StatusOr<std::shared_ptr<DriverProcess>> Start(const std::filesystem::path& program,
                                                              std::string name,
                                                              bool linger = false);

  DriverProcess(Child child, std::string name, bool linger);
  ~DriverProcess() { Stop(); }

  // `observer`, if any, hears first of the calls that the reply lists, even if it is a failure.
  void Call(wire::Request request, Callback<wire::Reply> on_reply, CallObserver observer = {});
  // Sends a request that has no reply.
  void Notify(const wire::Request& request);
  // Has the driver map `segment`, if it has not yet.
  void Share(Segment& segment);

  bool ended() const;
  // Whether the process has ended and its last callback has returned.
  bool finished() const { return finished_; }

  // Ends the process without waiting.
  void Kill();
  // Ends the process and waits until finished(). Not for use in a callback.
  void Stop();

 private:
  struct Unanswered {
    Callback<wire::Reply> on_reply;
    CallObserver observer;
  };

  struct Unsent {
    std::string bytes;
    UniqueFd attachment;
  };

  void Send(std::string bytes, int attachment) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Unshare(uint64_t segment);

  // These run on `thread_`.
  void Watch();
  // Returns when the process must end: with OK if it closed the socket, else with the reason.
  absl::Status Pump();
  absl::Status Deliver(absl::string_view packet);
  void SendBacklog();
  void LogOutput();

  const std::string name_;
  const bool linger_;
  const pid_t pid_;
  host::Channel channel_;
  const UniqueFd wake_;

  // For `thread_` alone.
  UniqueFd output_;
  std::string partial_line_;
  std::string last_line_;
  bool greeted_ = false;

  mutable Mutex mutex_;
  absl::Status end_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_call_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, Unanswered> calls_ ABSL_GUARDED_BY(mutex_);
  std::deque<Unsent> backlog_ ABSL_GUARDED_BY(mutex_);
  std::set<uint64_t> shared_segments_ ABSL_GUARDED_BY(mutex_);

  std::atomic<bool> killed_ = false;
  std::atomic<bool> finished_ = false;
  std::thread thread_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DRIVERS_DRIVER_PROCESS_H_
