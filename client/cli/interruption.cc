#include "client/cli/interruption.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <utility>

namespace devbroker::cli {
namespace {

// Never closed, since a handler may still be running on another thread.
std::atomic<int> wake_fd = -1;
std::atomic<int> caught_signal = 0;
std::atomic<std::chrono::steady_clock::time_point> caught_at;

// `timeout` signals its command and then its process group, which is one request to stop.
constexpr std::chrono::milliseconds kEchoTime(250);

void Record(int number) {
  const int saved = errno;
  const auto now = std::chrono::steady_clock::now();
  if (caught_signal == 0) {
    caught_at = now;
    caught_signal = number;
    eventfd_write(wake_fd, 1);
  } else if (now - caught_at.load() > kEchoTime) {
    DieBy(number);
  }
  errno = saved;
}

// The signal, or 0 if the wait was called off.
int AwaitCause(Interruption::Causes causes) {
  // With no events asked for, a pipe or a socket still reports that its reader has gone.
  const int output = causes == Interruption::Causes::kSignalsAndClosedOutput ? STDOUT_FILENO : -1;
  std::array<pollfd, 2> waits = {{{.fd = wake_fd, .events = POLLIN}, {.fd = output}}};
  while (poll(waits.data(), waits.size(), -1) < 0 && errno == EINTR) {
  }
  return waits[1].revents != 0 ? SIGPIPE : caught_signal.load();
}

}  // namespace

void DieBy(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

absl::StatusOr<std::unique_ptr<Interruption>> Interruption::Catch(
    Causes causes, std::function<void(int signal)> react) {
  if (wake_fd < 0) wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (wake_fd < 0) return absl::ErrnoToStatus(errno, "can't prepare for signals");
  eventfd_t earlier = 0;
  eventfd_read(wake_fd, &earlier);
  caught_signal = 0;

  std::unique_ptr<Interruption> interruption(new Interruption);
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_DFL) continue;
    action.sa_handler = Record;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
    interruption->signals_.push_back(number);
  }
  interruption->thread_ = std::thread([causes, react = std::move(react)] {
    if (const int number = AwaitCause(causes); number != 0) react(number);
  });
  return interruption;
}

Interruption::~Interruption() {
  // The handlers go first, so that no signal comes when nothing would react to it.
  for (const int number : signals_) std::signal(number, SIG_DFL);
  eventfd_write(wake_fd, 1);
  thread_.join();
}

}  // namespace devbroker::cli
