#ifndef DEVBROKER_CLIENT_CLI_CONSOLE_H_
#define DEVBROKER_CLIENT_CLI_CONSOLE_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace devbroker::cli {

// Standard output, which has a command's answer and nothing else, and standard error.
class Console {
 public:
  // Writes a part of the answer, unbuffered.
  absl::Status Print(absl::string_view text);

  // Records that something else writes to standard output.
  void Claim() { used_ = true; }

  // Writes to standard error, whose own failure can't be reported.
  static void Note(absl::string_view text);

  // Writes the failure's sentence to standard error. With `json`, the failure is also the answer,
  // unless another has begun.
  void Report(const absl::Status& failure, bool json);

 private:
  bool used_ = false;
};

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_CONSOLE_H_
