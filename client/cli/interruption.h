#ifndef DEVBROKER_CLIENT_CLI_INTERRUPTION_H_
#define DEVBROKER_CLIENT_CLI_INTERRUPTION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"

namespace devbroker::cli {

// Ends the process as `signal` does by default, so that a shell sees an interrupted command.
void DieBy(int signal);

// While it exists, SIGINT, SIGTERM or SIGHUP calls a function, on a thread of its own, and does not
// end the process. Another signal, a moment later, does. A process has one at a time.
class Interruption {
 public:
  enum class Causes : uint8_t {
    kSignals,
    // Also the going away of standard output's reader, which counts as SIGPIPE.
    kSignalsAndClosedOutput,
  };

  // `react` is called at most once. A signal that is ignored, as under nohup, stays so.
  static absl::StatusOr<std::unique_ptr<Interruption>> Catch(Causes causes,
                                                             std::function<void(int signal)> react);

  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  // Waits for `react`, if a signal has come.
  ~Interruption();

 private:
  Interruption() = default;

  std::vector<int> signals_;
  std::thread thread_;
};

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_INTERRUPTION_H_
