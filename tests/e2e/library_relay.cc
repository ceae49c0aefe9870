#include "tests/e2e/library_relay.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace devbroker {
namespace {

struct Link {
  UniqueFd client;
  UniqueFd daemon;
  bool holding = false;
};

// `attach` is bind() or connect(). If it fails, so does all use of the socket.
UniqueFd SocketAt(const std::string& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  UniqueFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address));
  return fd;
}

// Passes on what has arrived. False once either side has closed.
bool Pump(const UniqueFd& from, const UniqueFd& to) {
  std::array<char, 1 << 14> bytes;
  const ssize_t got = recv(from.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (got < 0) return errno == EAGAIN;
  return got > 0 && send(to.get(), bytes.data(), got, MSG_NOSIGNAL) == got;
}

}  // namespace

Relay::Relay(std::filesystem::path daemon_socket)
    : daemon_socket_(std::move(daemon_socket)),
      listener_(SocketAt(daemon_socket_.string() + "2", bind)) {
  EXPECT_EQ(listen(listener_.get(), SOMAXCONN), 0);
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Relay::Order(Command command) {
  command_ = command;
  command_.wait(command);
}

void Relay::Run(const std::stop_token& stop) {
  std::vector<Link> links;
  while (!stop.stop_requested()) {
    if (const Command command = command_; command != Command::kNone) {
      if (command == Command::kCut) links.clear();
      for (Link& link : links) link.holding = command == Command::kHold;
      command_ = Command::kNone;
      command_.notify_all();
    }
    pollfd arrival{.fd = listener_.get(), .events = POLLIN};
    if (poll(&arrival, 1, /*timeout=*/1) > 0) {
      links.push_back({UniqueFd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)),
                       SocketAt(daemon_socket_, connect)});
    }
    std::erase_if(links, [](const Link& link) {
      return !Pump(link.client, link.daemon) || (!link.holding && !Pump(link.daemon, link.client));
    });
  }
}

}  // namespace devbroker
