#include "client/cli/console.h"

#include <unistd.h>

#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/cli/exit_code.h"
#include "client/cli/json.h"
#include "client/cli/output_file.h"

namespace devbroker::cli {

absl::Status Console::Print(absl::string_view text) {
  used_ = true;
  return WriteAll(STDOUT_FILENO, "standard output", text);
}

void Console::Note(absl::string_view text) {
  WriteAll(STDERR_FILENO, "standard error", text).IgnoreError();
}

void Console::Report(const absl::Status& failure, bool json) {
  // A reader such as `head` has what it wanted.
  if (used_ && HasReason(failure, kPipeClosed)) return;
  std::string text = "devbroker: ";
  for (const absl::string_view line : absl::StrSplit(failure.message(), '\n')) {
    absl::StrAppend(&text, Printable(line), "\n");
  }
  Note(text);
  if (json && !used_)
    Print(Json::Object().Set("error", Json::OfError(failure)).Text()).IgnoreError();
}

}  // namespace devbroker::cli
