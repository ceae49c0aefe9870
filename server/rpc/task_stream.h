#ifndef DEVBROKER_SERVER_RPC_TASK_STREAM_H_
#define DEVBROKER_SERVER_RPC_TASK_STREAM_H_

#include <grpcpp/support/server_callback.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include "base/strand.h"
#include "proto/status.h"
#include "server/jobs/task.h"

namespace devbroker::server {

// A streaming call that sends a task's output: an opening message, the windows, and
// perhaps a closing message. One message is in flight at a time, and the task goes on only when its
// window has been sent, so a slow reader costs one window and no thread. All its state belongs to
// its own strand.
template <typename Reactor, typename Response>
class TaskStream : public Reactor,
                   public std::enable_shared_from_this<TaskStream<Reactor, Response>> {
 public:
  // Makes a stream of a derived class that lives until gRPC is done with it, and calls its Begin().
  template <typename Stream, typename... Arguments>
  static Reactor* Start(Arguments&&... arguments) {
    const auto stream = std::make_shared<Stream>(std::forward<Arguments>(arguments)...);
    TaskStream& base = *stream;
    base.self_ = stream;
    base.Post([&base] { base.Begin(); });
    return stream.get();
  }

 protected:
  virtual void Begin() = 0;
  virtual void FillOpening(const JobReport& job, Response& response) = 0;
  // Takes some or all of `window`. On an error, the call ends.
  virtual absl::Status FillWindow(Window& window, Response& response) = 0;
  // Returns false if the call has no closing message.
  virtual bool FillClosing(const JobReport& job, Response& response) = 0;
  // The call is about to end, and lets go of what it holds.
  virtual void Release() {}

  void Post(std::function<void()> step) {
    const std::shared_ptr<TaskStream> self =
        this->shared_from_this();  // Outlasts the strand's run.
    strand_.Run([self, step = std::move(step)] { step(); });
  }

  // Give this to the task, and then the task to Follow().
  Listener listener() {
    return [self = this->shared_from_this()](const JobReport& job, Window window) {
      self->Post([&stream = *self, job, window = std::move(window)] {
        stream.job_ = job;
        stream.window_ = window;
        stream.SendNext();
      });
    };
  }
  void Follow(std::shared_ptr<Task> task) { task_ = std::move(task); }

  // Sends a message of the call's own, before it has a task. With `last`, the call then ends well.
  void Send(Response response, bool last = false) {
    own_.emplace(std::move(response), last);
    SendNext();
  }

  // Between these two, no further message is sent, and the task does not go on.
  void Pause() { paused_ = true; }
  void Proceed() {
    paused_ = false;
    SendNext();
  }

  // Ends the call, and the task if it has not ended.
  void Close(const absl::Status& status) {
    if (std::exchange(closed_, true)) return;
    Release();
    if (task_ != nullptr && !status.ok()) task_->Cancel();
    window_ = {};
    this->Finish(ToGrpcStatus(status));
  }
  bool closed() const { return closed_; }

 private:
  void SendNext() {
    if (closed_ || writing_) return;
    if (own_) {
      std::tie(response_, concluded_) = *std::exchange(own_, std::nullopt);
      return Write();
    }
    if (concluded_) return Close(absl::OkStatus());
    if (!job_) return;
    const JobReport& job = *job_;
    if (!job.error.ok()) return Close(job.error);
    if (paused_) return;
    if (!std::exchange(opened_, true)) {
      FillOpening(job, response_);
    } else if (!window_.bytes.empty()) {
      if (const absl::Status filled = FillWindow(window_, response_); !filled.ok()) {
        return Close(filled);
      }
    } else if (!job.ended()) {
      job_.reset();
      return task_->Resume();
    } else {
      concluded_ = true;
      if (!FillClosing(job, response_)) return Close(absl::OkStatus());
    }
    Write();
  }

  void Write() {
    writing_ = true;
    this->StartWrite(&response_);
  }

  void OnWriteDone(bool ok) final {
    Post([this, ok] {
      writing_ = false;
      ok ? SendNext() : Close(CancelledError());
    });
  }
  void OnCancel() final {
    Post([this] { Close(CancelledError()); });
  }
  void OnDone() final { const std::shared_ptr<TaskStream> last = std::move(self_); }

  std::shared_ptr<TaskStream> self_;  // gRPC's reference.
  Strand strand_;
  std::shared_ptr<Task> task_;
  std::optional<JobReport> job_;                  // The latest report, until the task is resumed.
  Window window_;                                 // What is left to send of it.
  std::optional<std::pair<Response, bool>> own_;  // From Send().
  Response response_;
  bool paused_ = false;
  bool opened_ = false;
  bool concluded_ = false;
  bool writing_ = false;
  bool closed_ = false;
};

// A TaskStream whose windows travel in its messages.
template <typename Reactor, typename Response>
class ChunkStream : public TaskStream<Reactor, Response> {
 private:
  static constexpr size_t kChunkBytes = size_t{1} << 20;

  absl::Status FillWindow(Window& window, Response& response) final {
    const size_t size = std::min(window.bytes.size(), kChunkBytes);
    response.mutable_chunk()->assign(reinterpret_cast<const char*>(window.bytes.data()), size);
    window.bytes = window.bytes.subspan(size);
    return absl::OkStatus();
  }
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_TASK_STREAM_H_
