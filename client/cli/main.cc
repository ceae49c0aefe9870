// devbroker, the command line.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <string_view>

#include "client/cli/command_line.h"
#include "client/cli/console.h"
#include "client/cli/exit_code.h"

namespace devbroker::cli {
namespace {

void PrepareProcess() {
  // A closed pipe and a file size limit become errors of write(), so that clean-up runs.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A socket must not take the number of a closed standard stream. Opened the wrong way round, the
  // stand-in still fails when it is used.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

ExitCode Run(int argc, const char* const* argv) {
  Console console;
  const absl::StatusOr<Invocation> invocation = ParseCommandLine(argc, argv);
  if (!invocation.ok()) {
    const bool json = std::find(argv, argv + argc, std::string_view("--json")) != argv + argc;
    console.Report(invocation.status(), json);
    return ExitCodeFor(invocation.status());
  }
  const absl::Status status = invocation->command != nullptr
                                  ? invocation->command(invocation->arguments, console)
                                  : console.Print(invocation->text);
  if (!status.ok()) console.Report(status, invocation->arguments.json);
  return ExitCodeFor(status);
}

}  // namespace
}  // namespace devbroker::cli

int main(int argc, char** argv) {
  devbroker::cli::PrepareProcess();
  return static_cast<int>(devbroker::cli::Run(argc, argv));
}
