#ifndef DEVBROKER_CLIENT_CLI_PROGRESS_LINE_H_
#define DEVBROKER_CLIENT_CLI_PROGRESS_LINE_H_

#include <chrono>

#include "devbroker/tensor.h"

namespace devbroker::cli {

// One line on standard error that shows how far a transfer is. It shows nothing unless that is a
// terminal, and is erased on destruction.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Stop(); }

  void Show(const Progress& progress);

  // Erases the line for good, so that other text can use the terminal.
  void Stop();

 private:
  bool enabled_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_PROGRESS_LINE_H_
