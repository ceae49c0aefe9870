#ifndef DEVBROKER_SERVER_DAEMON_LOGGING_H_
#define DEVBROKER_SERVER_DAEMON_LOGGING_H_

#include <cstdint>

#include "spdlog/common.h"

namespace devbroker::server {

enum class LogFormat : uint8_t { kText, kJson };

// While this lives, spdlog's default logger writes to standard error, one line for each entry
// whatever text is in it. A thread of its own does the writing, and drops the oldest entries if it
// falls far behind, so a stuck reader of the log can't delay a renewal.
class Logging {
 public:
  Logging(LogFormat format, spdlog::level::level_enum level);
  Logging(const Logging&) = delete;
  Logging& operator=(const Logging&) = delete;
  // Writes what is queued.
  ~Logging();
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_LOGGING_H_
