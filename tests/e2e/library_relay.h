#ifndef DEVBROKER_TESTS_E2E_LIBRARY_RELAY_H_
#define DEVBROKER_TESTS_E2E_LIBRARY_RELAY_H_

#include <atomic>
#include <filesystem>
#include <stop_token>
#include <string>
#include <thread>

#include "base/unique_fd.h"

namespace devbroker {

// A socket beside a daemon's that passes connections on to it, and can lose what it answers.
class Relay {
 public:
  explicit Relay(std::filesystem::path daemon_socket);

  std::string address() const { return "unix:" + daemon_socket_.string() + "2"; }

  // From now on, the connections that are open carry nothing back from the daemon.
  void HoldAnswers() { Order(Command::kHold); }
  // They carry it again, with what was held first.
  void PassAnswers() { Order(Command::kPass); }
  // Closes them. What was held is lost.
  void Cut() { Order(Command::kCut); }

 private:
  enum class Command : uint8_t { kNone, kHold, kPass, kCut };

  // Returns once the thread has obeyed.
  void Order(Command command);
  void Run(const std::stop_token& stop);

  const std::filesystem::path daemon_socket_;
  const UniqueFd listener_;
  std::atomic<Command> command_ = Command::kNone;
  std::jthread thread_;
};

}  // namespace devbroker

#endif  // DEVBROKER_TESTS_E2E_LIBRARY_RELAY_H_
