#ifndef DEVBROKER_CLIENT_CLI_CANCELLATION_H_
#define DEVBROKER_CLIENT_CLI_CANCELLATION_H_

#include <atomic>
#include <memory>
#include <stop_token>

#include "absl/status/status.h"
#include "base/status_macros.h"
#include "client/cli/interruption.h"

namespace devbroker::cli {

// Turns an Interruption into a request to stop, for the library's calls that wait.
class Cancellation {
 public:
  // Until this is called, signals end the process as usual.
  absl::Status Catch(Interruption::Causes causes = Interruption::Causes::kSignals) {
    ASSIGN_OR_RETURN(interruption_, Interruption::Catch(causes, [this](int number) {
                       signal_ = number;
                       stop_.request_stop();
                     }));
    return absl::OkStatus();
  }

  std::stop_token token() const { return stop_.get_token(); }
  bool requested() const { return stop_.stop_requested(); }

  // Ends the process by the signal that was caught.
  void Die() const { DieBy(signal_); }

 private:
  std::stop_source stop_;
  std::atomic<int> signal_ = 0;
  std::unique_ptr<Interruption> interruption_;
};

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_CANCELLATION_H_
