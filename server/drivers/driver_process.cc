#include "server/drivers/driver_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/deferred.h"
#include "base/error.h"
#include "base/last_call.h"
#include "base/linger.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/drivers/reported_calls.h"
#include "server/drivers/reported_failure.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxLineBytes = 1024;
constexpr absl::Duration kSecondLook = absl::Milliseconds(50);
constexpr absl::Duration kTimeToLeave = absl::Milliseconds(500);

// The library that the dynamic loader names in its complaint, if `line` is one.
std::string MissingLibrary(absl::string_view line) {
  const std::vector<absl::string_view> parts = absl::StrSplit(line, ": ");
  for (size_t i = 1; i < parts.size(); ++i) {
    if (parts[i] == "cannot open shared object file") return std::string(parts[i - 1]);
  }
  return "";
}

}  // namespace

absl::StatusOr<std::shared_ptr<DriverProcess>> DriverProcess::Start(
    const std::filesystem::path& program, ProcessOptions options) {
  absl::StatusOr<Child> child = StartChild(program, options.environment);
  if (!child.ok()) return Error(reason::kDriverError, Printable(child.status().message()));
  return std::make_shared<DriverProcess>(*std::move(child), std::move(options));
}

DriverProcess::DriverProcess(Child child, ProcessOptions options)
    : options_(std::move(options)),
      pid_(child.pid),
      channel_(std::move(child.socket)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      output_(std::move(child.output)),
      last_use_(Now()) {
  channel_.Send(host::HelloPacket()).IgnoreError();  // Pump() notices a closed socket.
  thread_ = std::thread(&DriverProcess::Watch, this);
}

void DriverProcess::Call(wire::Request request, Callback<wire::Reply> on_reply, CallWeight weight,
                         CallObserver observer) {
  absl::Status end;
  {
    const MutexLock lock(mutex_);
    if (end_.ok()) {
      request.set_id(++last_call_);
      calls_.emplace(request.id(), Unanswered{std::move(on_reply), std::move(observer), weight});
      Send(request.SerializeAsString(), -1);
      deadlines_.Begin(request.id(), weight, Now());
      if (request.has_close_context()) {
        contexts_.erase(request.context());
      } else if (request.context() != 0) {
        uint64_t& heaviest = contexts_[request.context()];
        heaviest = std::max(heaviest, weight.bytes);
      }
      return;
    }
    end = end_;
  }
  on_reply(end);
}

void DriverProcess::Notify(const wire::Request& request) {
  const MutexLock lock(mutex_);
  Send(request.SerializeAsString(), -1);
}

void DriverProcess::Share(Segment& segment) {
  const MutexLock lock(mutex_);
  if (!shared_segments_.insert(segment.id()).second) return;
  wire::Request request;
  request.mutable_map_segment()->set_segment(segment.id());
  request.mutable_map_segment()->set_bytes(segment.memory().size());
  Send(request.SerializeAsString(), segment.fd());
  segment.OnDestruction([weak = weak_from_this(), id = segment.id()] {
    if (const std::shared_ptr<DriverProcess> process = weak.lock()) process->Unshare(id);
  });
}

void DriverProcess::Unshare(uint64_t segment) {
  wire::Request request;
  request.set_unmap_segment(segment);
  const MutexLock lock(mutex_);
  shared_segments_.erase(segment);
  Send(request.SerializeAsString(), -1);
}

bool DriverProcess::Pin() {
  const MutexLock lock(mutex_);
  if (!ending_) ++pins_;
  return !ending_;
}

void DriverProcess::Unpin() {
  const MutexLock lock(mutex_);
  // The clock may be gone by the time the last buffer of a stopped process is.
  if (--pins_ == 0 && !ending_) last_use_ = Now();
}

Instant DriverProcess::Enforce(absl::Duration call_deadline, absl::Duration idle_release) {
  Deferred after;
  const MutexLock lock(mutex_);
  const Instant now = Now();
  if (killed_ || !verdict_.empty() || !end_.ok()) return Instant::max();

  stopped_since_ = IsStopped(pid_) ? stopped_since_.value_or(now) : std::optional<Instant>();
  const std::optional<CallDeadlines::Span> call = deadlines_.Earliest(call_deadline);
  Instant due = call ? call->due : Instant::max();
  if (stopped_since_) due = std::min(due, After(*stopped_since_, call_deadline));
  if (due <= now) {
    // It is the daemon that has been held up, and the answer may be there.
    if (HasUnreadPacket()) return After(now, kSecondLook);
    after.Call(&DriverProcess::Condemn, this,
               stopped_since_ ? "a signal had stopped it, so the daemon killed it"
                              : absl::StrCat("it did not answer a call within ", call->Length(),
                                             ", so the daemon killed it"));
    return Instant::max();
  }

  if (ending_ || pins_ > 0 || !calls_.empty() || idle_release == absl::InfiniteDuration()) {
    return due;
  }
  if (const Instant idle = After(last_use_, idle_release); now < idle) return std::min(due, idle);
  ending_ = true;
  after.Call(&DriverProcess::Retire, this, contexts_);
  return due;
}

void DriverProcess::Retire(const std::map<uint64_t, uint64_t>& contexts) {
  spdlog::info("the driver of {} is idle, and lets go of the device", options_.name);
  const auto all_closed = std::make_shared<LastCall>();
  all_closed->Set([this] { Kill(); });
  for (const auto& [context, bytes] : contexts) {
    wire::Request request;
    request.set_context(context);
    request.mutable_close_context();
    Call(std::move(request), [all_closed](const auto&) {}, {.bytes = bytes});
  }
}

bool DriverProcess::ending() const {
  const MutexLock lock(mutex_);
  return ending_;
}

void DriverProcess::Kill() {
  const MutexLock lock(mutex_);
  ending_ = killed_ = true;
  shutdown(channel_.fd(), SHUT_RDWR);
}

void DriverProcess::Condemn(std::string cause) {
  const MutexLock lock(mutex_);
  if (killed_ || !verdict_.empty()) return;
  ending_ = true;
  verdict_ = std::move(cause);
  shutdown(channel_.fd(), SHUT_RDWR);
}

void DriverProcess::Stop() {
  Kill();
  if (thread_.joinable()) thread_.join();
}

Instant DriverProcess::Now() const {
  return options_.clock != nullptr ? options_.clock->Now() : std::chrono::steady_clock::now();
}

bool DriverProcess::HasUnreadPacket() const {
  pollfd socket{channel_.fd(), POLLIN};
  return poll(&socket, 1, 0) > 0;
}

void DriverProcess::Send(std::string bytes, int attachment) {
  if (!end_.ok()) return;
  const absl::Status status =
      backlog_.empty() ? channel_.Send(bytes, attachment) : absl::UnavailableError("");
  if (absl::IsUnavailable(status)) {
    backlog_.push_back({std::move(bytes), UniqueFd(fcntl(attachment, F_DUPFD_CLOEXEC, 0))});
    eventfd_write(wake_.get(), 1);
  } else if (!status.ok()) {
    shutdown(channel_.fd(), SHUT_RDWR);  // A driver that has missed a request can't go on.
  }
}

void DriverProcess::SendBacklog() {
  const MutexLock lock(mutex_);
  for (; !backlog_.empty(); backlog_.pop_front()) {
    const Unsent& unsent = backlog_.front();
    const absl::Status status = channel_.Send(unsent.bytes, unsent.attachment.get());
    if (absl::IsUnavailable(status)) return;
    if (!status.ok()) shutdown(channel_.fd(), SHUT_RDWR);
  }
}

void DriverProcess::Watch() {
  std::string cause(Pump().message());
  bool fault = false;
  {
    const MutexLock lock(mutex_);
    ending_ = true;
    fault = !std::exchange(killed_, true);
    if (!verdict_.empty()) cause = verdict_;
    fault |= !verdict_.empty();
  }
  if (options_.before_kill) {
    shutdown(channel_.fd(), SHUT_RDWR);
    if (!AwaitExit(pid_, kTimeToLeave)) options_.before_kill(pid_);
  }
  const ChildExit exit = EndChild(pid_);
  LogOutput();

  if (cause.empty()) {
    cause = fault ? exit.description : "the daemon stopped it";
    if (!last_line_.empty()) absl::StrAppend(&cause, ", after saying: ", last_line_);
  }
  absl::Status end = Error(reason::kDeviceLost, "the driver of ", options_.name, " ended: ", cause);
  constexpr int kLoaderFailure = 127;
  if (const std::string library = MissingLibrary(last_line_);
      exit.code == kLoaderFailure && !library.empty()) {
    end = WithDetail(std::move(end), "missing_library", library);
  } else if (fault) {
    spdlog::warn("{}", std::string(end.message()));
  }
  if (exit.left_behind) spdlog::error("driver of {}: {}", options_.name, exit.description);

  std::map<uint64_t, Unanswered> calls;
  {
    const MutexLock lock(mutex_);
    end_ = end;
    calls.swap(calls_);
    backlog_.clear();
  }
  if (options_.ended) options_.ended(end, fault);
  for (const auto& [id, call] : calls) call.on_reply(end);
  calls.clear();
  finished_ = true;
}

absl::Status DriverProcess::Pump() {
  while (true) {
    std::array<pollfd, 3> watched = {
        {{channel_.fd(), POLLIN}, {output_.get(), POLLIN}, {wake_.get(), POLLIN}}};
    auto& [socket, output, wake] = watched;
    {
      const MutexLock lock(mutex_);
      if (!backlog_.empty()) socket.events |= POLLOUT;
    }
    const auto ready = [&](int timeout) {
      return poll(watched.data(), watched.size(), timeout) > 0;
    };
    if (!(options_.linger && Linger([&] { return ready(0); })) && !ready(-1)) continue;
    if (eventfd_t count = 0; wake.revents != 0) eventfd_read(wake_.get(), &count);
    if (output.revents != 0) LogOutput();
    if ((socket.revents & POLLOUT) != 0) SendBacklog();
    if ((socket.revents & ~POLLOUT) != 0) {
      const absl::StatusOr<Packet> packet = channel_.Receive();
      if (!packet.ok())
        return absl::IsAborted(packet.status()) ? absl::OkStatus() : packet.status();
      RETURN_IF_ERROR(Deliver(packet->bytes));
    }
  }
}

absl::Status DriverProcess::Deliver(absl::string_view packet) {
  if (!std::exchange(greeted_, true)) return host::CheckHello(packet);
  wire::Reply reply;
  if (!reply.ParseFromArray(packet.data(), static_cast<int>(packet.size()))) {
    return absl::DataLossError("it sent a malformed reply");
  }
  const absl::Status failure = FailureIn(reply);
  if (HasReason(failure, reason::kDeviceLost)) return failure;  // Only a new process can help.

  Unanswered answered;
  {
    const MutexLock lock(mutex_);
    const auto call = calls_.find(reply.id());
    if (call == calls_.end()) return absl::DataLossError("it answered a call that was not made");
    answered = std::move(calls_.extract(call).mapped());
    last_use_ = Now();
    deadlines_.End(reply.id(), answered.weight, last_use_);
  }
  if (answered.observer && !reply.calls().empty()) answered.observer(CallsIn(reply));
  if (failure.ok()) {
    answered.on_reply(std::move(reply));
  } else {
    answered.on_reply(failure);
  }
  return absl::OkStatus();
}

void DriverProcess::LogOutput() {
  std::array<char, size_t{64} << 10> text;  // A full pipe.
  const ssize_t size = read(output_.get(), text.data(), text.size());
  if (size == 0) output_.Reset();
  for (ssize_t i = 0; i < size; ++i) {
    if (text[i] != '\n') partial_line_ += text[i];
    if (text[i] == '\n' ? !partial_line_.empty() : partial_line_.size() == kMaxLineBytes) {
      last_line_ = Printable(std::exchange(partial_line_, ""));
      if (MissingLibrary(last_line_).empty()) {
        spdlog::info("driver of {}: {}", options_.name, last_line_);
      }
    }
  }
}

}  // namespace devbroker::server
