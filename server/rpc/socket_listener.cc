#include "server/rpc/socket_listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>
#include <set>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/text.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

UniqueFd NewSocket(int family, int type) {
  return UniqueFd(socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

void SetOption(const UniqueFd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof(value));
}

// Invalid, with errno set, on a failure.
UniqueFd ListenOn(const addrinfo& place, uint16_t& port) {
  UniqueFd listening = NewSocket(place.ai_family, SOCK_STREAM);
  if (!listening.valid()) return listening;
  SetOption(listening, SOL_SOCKET, SO_REUSEADDR, 1);
  // Connections inherit this.
  SetOption(listening, IPPROTO_TCP, TCP_NODELAY, 1);
  if (place.ai_family == AF_INET6) SetOption(listening, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  in_port_t& field = place.ai_family == AF_INET6
                         ? reinterpret_cast<sockaddr_in6*>(place.ai_addr)->sin6_port
                         : reinterpret_cast<sockaddr_in*>(place.ai_addr)->sin_port;
  field = htons(port);
  socklen_t size = place.ai_addrlen;
  if (bind(listening.get(), place.ai_addr, size) != 0 || listen(listening.get(), SOMAXCONN) != 0 ||
      getsockname(listening.get(), place.ai_addr, &size) != 0) {
    return {};
  }
  port = ntohs(field);
  return listening;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SocketListener>> SocketListener::OnPath(
    const std::filesystem::path& path, int type, OnConnection on_connection) {
  const auto refuse = [&](const auto&... cause) {
    return Error(reason::kBadRequest, "can't listen on ", Quote(path.string()), ": ", cause...);
  };
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof(address.sun_path)) {
    return refuse("a socket's path can have at most ", sizeof(address.sun_path) - 1, " bytes");
  }
  path.native().copy(address.sun_path, path.native().size());
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);

  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  if (error) return refuse(error.message());
  if (struct stat existing = {}; lstat(path.c_str(), &existing) == 0) {
    if (!S_ISSOCK(existing.st_mode)) return refuse("something other than a socket is there");
    if (connect(NewSocket(AF_UNIX, type).get(), generic, sizeof(address)) == 0 || errno == EAGAIN) {
      return refuse("another program is listening there");
    }
    if (errno != ECONNREFUSED) return refuse(std::strerror(errno));
    unlink(path.c_str());
  }
  UniqueFd listening = NewSocket(AF_UNIX, type);
  if (bind(listening.get(), generic, sizeof(address)) != 0 ||
      listen(listening.get(), SOMAXCONN) != 0 || chmod(path.c_str(), 0666) != 0) {
    return refuse(std::strerror(errno));
  }
  std::vector<UniqueFd> sockets;
  sockets.push_back(std::move(listening));
  return std::make_unique<SocketListener>(path, std::move(sockets), std::move(on_connection));
}

absl::StatusOr<std::unique_ptr<SocketListener>> SocketListener::OnPort(TcpAddress& address,
                                                                       OnConnection on_connection) {
  const auto refuse = [&](const char* cause) {
    return Error(reason::kBadRequest, "can't listen on ", Printable(address.host), ":",
                 address.port, ": ", cause);
  };
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
  const addrinfo wanted = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), nullptr, &wanted, &found); code != 0) {
    return refuse(gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> places(found, freeaddrinfo);
  std::vector<UniqueFd> sockets;
  std::set<std::string> seen;  // A hosts file can give one address twice.
  for (const addrinfo* place = found; place != nullptr; place = place->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(place->ai_addr), place->ai_addrlen).second)
      continue;
    if (UniqueFd listening = ListenOn(*place, address.port); listening.valid()) {
      sockets.push_back(std::move(listening));
    } else if (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT) {
      return refuse(std::strerror(errno));
    }
  }
  if (sockets.empty()) return refuse("the host is not this machine");
  return std::make_unique<SocketListener>("", std::move(sockets), std::move(on_connection));
}

SocketListener::SocketListener(std::filesystem::path path, std::vector<UniqueFd> sockets,
                               OnConnection on_connection)
    : path_(std::move(path)),
      sockets_(std::move(sockets)),
      stop_(eventfd(0, EFD_CLOEXEC)),
      on_connection_(std::move(on_connection)),
      thread_(&SocketListener::Accept, this) {}

SocketListener::~SocketListener() {
  if (!path_.empty()) unlink(path_.c_str());
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

void SocketListener::Accept() {
  std::vector<pollfd> watched = {{stop_.get(), POLLIN}};
  for (const UniqueFd& socket : sockets_) watched.push_back({socket.get(), POLLIN});
  while (watched[0].revents == 0) {
    if (poll(watched.data(), watched.size(), -1) <= 0) continue;
    for (const pollfd& socket : std::span(watched).subspan(1)) {
      if (socket.revents == 0) continue;
      UniqueFd connection(accept4(socket.fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (connection.valid()) {
        on_connection_(std::move(connection));
      } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        spdlog::error("can't accept a connection: {}", std::strerror(errno));
        poll(watched.data(), 1, 500);  // Lets some come free.
      }
    }
  }
}

}  // namespace devbroker::server
