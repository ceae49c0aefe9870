// devbrokerd: flags, signals and exit codes.

#include <malloc.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "server/daemon/config_file.h"
#include "server/daemon/daemon.h"
#include "server/daemon/logging.h"
#include "server/daemon/settings.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitBadSetting = 2;

struct Flags {
  std::string config;
  bool insecure = false;
  // The flags that stand for a setting, by its key.
  std::map<std::string, const CLI::Option*> settings;
};

void DeclareFlags(CLI::App& app, Flags& flags) {
  const auto add = [&](const char* flag, const char* key, const char* value, const char* help) {
    CLI::Option* option = app.add_option(flag)->description(help)->type_name(value);
    flags.settings[key] = option;
    return option;
  };
  app.add_option("--config", flags.config, "A YAML file of settings, which flags override")
      ->type_name("FILE");
  add("--listen", "listen", "ADDRESS", "unix:PATH or HOST:PORT; may be repeated")->take_all();
  add("--token-socket", "token_socket", "PATH", "A socket for containers, which takes only tokens");
  add("--tls-cert", "tls.certificate", "FILE", "The daemon's certificate for TCP, as PEM");
  add("--tls-key", "tls.key", "FILE", "Its private key");
  add("--tls-client-ca", "tls.client_ca", "FILE", "The CA whose client certificates name users");
  app.add_flag("--insecure", flags.insecure,
               "Serve TCP without TLS, with every caller as the user `anonymous`");
  add("--metrics", "metrics", "HOST:PORT", "Serve Prometheus metrics over HTTP, at /metrics");
  add("--state-dir", "state_dir", "DIR", "Where leases and decisions are kept");
  add("--driver-dir", "driver_dir", "DIR", "Where the drivers are");
  add("--allow", "allow", "LIST",
      "Which devices to serve, such as 'cuda:0,1;*:cpu'; by default, ONEAPI_DEVICE_SELECTOR");
  add("--simulate", "simulate", "FILE",
      "Serve the devices that a YAML or JSON file describes, in place of the real ones");
  add("--log-format", "log.format", "FORMAT", "text (the default) or json");
  add("--log-level", "log.level", "LEVEL", "debug, info (the default), warn or error");
  add("--trace", "log.trace", "LEVEL",
      "What to log of each selection: off, chosen (the default) or all; add ',calls' for every "
      "driver call");
  app.set_version_flag("--version",
                       absl::StrCat("devbrokerd ", Version(), " (", GitRevision(), ")"));
  app.footer(
      "With no flags, root's daemon listens in /run/devbroker/ and keeps its state in\n"
      "/var/lib/devbroker/; another user's does so in the XDG folders. It logs to standard error,\n"
      "reloads its policy from --config on SIGHUP, and stops on SIGTERM or SIGINT.");
}

absl::StatusOr<Settings> SettingsFrom(const Flags& flags) {
  Settings settings;
  if (!flags.config.empty()) RETURN_IF_ERROR(ReadConfigFile(flags.config, settings));
  settings.doors.insecure |= flags.insecure;
  if (!flags.settings.at("listen")->empty()) settings.doors.listen.clear();
  for (const auto& [key, option] : flags.settings) {
    for (const std::string& value : option->results()) {
      RETURN_IF_ERROR(ApplySetting(key, value, option->get_name(), settings));
    }
  }
  RETURN_IF_ERROR(CompleteSettings(settings));
  return settings;
}

// Each connection and each segment of shared memory takes a descriptor.
void RaiseDescriptorLimit() {
  if (rlimit limit = {}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

absl::Status Reload(const Flags& flags, Daemon& daemon) {
  if (flags.config.empty()) return Error(reason::kBadRequest, "the daemon has no --config");
  // A pipe would block. A file that is being written can read as empty, and so lift every limit.
  std::error_code ignored;
  if (std::filesystem::is_other(flags.config, ignored)) {
    return Error(reason::kBadRequest, Quote(flags.config), " is not a regular file");
  }
  if (std::filesystem::file_size(flags.config, ignored) == 0) {
    return Error(reason::kBadRequest, Quote(flags.config), " is empty; for the defaults, write {}");
  }
  ASSIGN_OR_RETURN(const Settings settings, SettingsFrom(flags));
  return daemon.Reload(settings);
}

int Serve(const Flags& flags, const Settings& settings) {
  // Blocked before any thread starts, so that only sigwait() sees them.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on the size of files is then like a full disk.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // Drivers are waited for, even if the parent ignored this.
  RaiseDescriptorLimit();

  std::optional<Logging> logging(std::in_place, settings.log_format, settings.log_level);
  spdlog::info("devbrokerd {} ({}) is starting", Version(), GitRevision());
  absl::StatusOr<std::unique_ptr<Daemon>> daemon = Daemon::Start(settings);
  if (!daemon.ok()) {
    spdlog::error("{}", std::string(daemon.status().message()));
    return HasReason(daemon.status(), reason::kBadRequest) ? kExitBadSetting : kExitFailure;
  }
  spdlog::info("ready");
  sd_notify(/*unset_environment=*/0, "READY=1");
  int received = 0;
  while (sigwait(&signals, &received) == 0 && received == SIGHUP) {
    if (const absl::Status status = Reload(flags, **daemon); status.ok()) {
      spdlog::info("reloaded {}", Quote(flags.config));
    } else {
      spdlog::error("a reload has changed nothing: {}", std::string(status.message()));
    }
  }
  spdlog::info("stopping on {}", received == SIGTERM ? "SIGTERM" : "SIGINT");
  sd_notify(/*unset_environment=*/0, "STOPPING=1");
  if (const std::optional<std::string> straggler = (*daemon)->Stop()) {
    spdlog::warn("stopped without waiting for {}", *straggler);
    logging.reset();  // Writes what is queued.
    std::_Exit(0);
  }
  daemon->reset();
  spdlog::info("stopped");
  return 0;
}

int Main(int argc, char** argv) {
  CLI::App app("Shares this machine's CPUs and GPUs through leases, and runs jobs on them.",
               "devbrokerd");
  Flags flags;
  DeclareFlags(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    std::cerr << "devbrokerd: " << Printable(error.what()) << "; see --help\n";
    return kExitBadSetting;
  }
  const absl::StatusOr<Settings> settings = SettingsFrom(flags);
  if (!settings.ok()) {
    std::cerr << "devbrokerd: " << settings.status().message() << '\n';
    return kExitBadSetting;
  }
  return Serve(flags, *settings);
}

}  // namespace
}  // namespace devbroker::server

int main(int argc, char** argv) {
  // Debian's Abseil would look for deadlocks at each of gRPC's locks, under one global lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // By default, malloc gives the buffers of each chunk back to the system, and takes fresh pages
  // for the next.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  try {
    return devbroker::server::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "devbrokerd: " << error.what() << '\n';
    return devbroker::server::kExitFailure;
  }
}
