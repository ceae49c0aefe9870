// devbroker, the command line.

#include <fcntl.h>
#include <grpc/support/log.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "client/cli/access_commands.h"
#include "client/cli/command_line.h"
#include "client/cli/console.h"
#include "client/cli/exit_code.h"

namespace devbroker::cli {
namespace {

// None of this outlasts exec(), so that `run`'s program inherits what this process did.
void PrepareProcess() {
  // A closed pipe and a file size limit become errors of write(), so that clean-up runs.
  for (const int number : {SIGPIPE, SIGXFSZ}) {
    if (std::signal(number, [](int) {}) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  // A socket must not take the number of a closed standard stream. Opened the wrong way round, the
  // stand-in still fails when it is used.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) >= 0) continue;
    open("/dev/null", O_CLOEXEC | (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY));
  }
  // gRPC logs each failed handshake, which the command's own error explains better.
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
}

ExitCode Run(int argc, const char* const* argv) {
  Console console;
  const auto fail = [&](const absl::Status& failure, bool json) {
    // With `run`, standard output and the low exit codes are the program's.
    const bool run = NamesRun(argc, argv);
    console.Report(failure, json && !run);
    return run ? ExitCode::kRunFailed : ExitCodeFor(failure);
  };
  const absl::StatusOr<Invocation> invocation = ParseCommandLine(argc, argv);
  if (!invocation.ok()) {
    const bool json = std::find(argv, argv + argc, std::string_view("--json")) != argv + argc;
    return fail(invocation.status(), json);
  }
  ExportCredentials(invocation->arguments.credentials);
  const absl::Status status = invocation->command != nullptr
                                  ? invocation->command(invocation->arguments, console)
                                  : console.Print(invocation->text);
  return status.ok() ? ExitCode::kDone : fail(status, invocation->arguments.json);
}

}  // namespace
}  // namespace devbroker::cli

int main(int argc, char** argv) {
  devbroker::cli::PrepareProcess();
  return static_cast<int>(devbroker::cli::Run(argc, argv));
}
