#include "client/cli/progress_line.h"

#include <unistd.h>

#include <utility>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "client/cli/console.h"

namespace devbroker::cli {
namespace {

constexpr std::chrono::milliseconds kDrawInterval(100);

// Spaces cover the last text, so that any terminal will do. The longest text fits in 40 columns.
void Draw(const std::string& text) { Console::Note(absl::StrFormat("\r%-39s\r", text)); }

}  // namespace

ProgressLine::ProgressLine() : enabled_(isatty(STDERR_FILENO) != 0) {}

void ProgressLine::Show(const Progress& progress) {
  const auto now = std::chrono::steady_clock::now();
  if (!enabled_ || (now < next_draw_ && progress.done_bytes < progress.total_bytes)) return;
  next_draw_ = now + kDrawInterval;
  shown_ = true;
  Draw(absl::StrFormat("%s %s of %s (%d%%)",
                       progress.direction == Progress::Direction::kSending ? "sent" : "received",
                       FormatBytes(progress.done_bytes), FormatBytes(progress.total_bytes),
                       100 * progress.done_bytes / progress.total_bytes));
}

void ProgressLine::Stop() {
  enabled_ = false;
  if (std::exchange(shown_, false)) Draw("");
}

}  // namespace devbroker::cli
