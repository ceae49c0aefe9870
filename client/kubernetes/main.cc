// devbroker-kube: flags, signals and exit codes.

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "client/kubernetes/rounds.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace devbroker::kube {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitBadFlag = 2;
constexpr int kExitNotAllowed = 5;

// The flags that CLI11 can't read by itself.
struct Texts {
  std::vector<std::string> slices;
  std::vector<std::string> mounts;
  std::string interval = "1s";
};

void DeclareFlags(CLI::App& app, Options& options, Texts& texts) {
  const auto add = [&](const char* flag, auto& field, const char* value, const char* help) {
    return app.add_option(flag, field, help)->option_text(value);
  };
  add("--mode", options.mode, "MODE", "dra (the default) or device-plugin")
      ->check(CLI::IsMember({"dra", "device-plugin"}));
  add("--slices", texts.slices, "[TYPE=|ID=]N",
      "Cut each device, or some, into N slices (default: 4); may be repeated");
  add("--mount", texts.mounts, "HOST[:CONTAINER]",
      "Give containers this folder too, read-only; may be repeated");
  add("--server", options.server, "ADDRESS",
      "The daemon (default: DEVBROKER_SERVER, else its usual socket)");
  add("--token-socket", options.token_socket, "PATH",
      "The daemon's, on the host (default: /run/devbroker/tokens/devbroker.sock)");
  add("--kubelet-dir", options.kubelet_dir, "DIR",
      "The same here as on the host (default: /var/lib/kubelet)");
  add("--node", options.node, "NAME", "For dra: this node");
  add("--cdi-dir", options.cdi_dir, "DIR",
      "For dra: where the runtime reads CDI specs (default: /var/run/cdi)");
  add("--api-server", options.api_server, "URL",
      "For dra (default: the one that pods are told of)");
  add("--service-account", options.service_account, "DIR",
      "For dra: the folder of token and ca.crt (default: the pod's)");
  add("--pod", options.pod, "NAMESPACE/NAME",
      "For device-plugin: its own pod; a list of pods that lacks it is not believed");
  add("--status-dir", options.status_dir, "DIR",
      "Where to keep the files `alive` and `ready`, for probes");
  add("--interval", texts.interval, "DURATION", "The time between rounds of checks (default: 1s)");
  app.set_version_flag("--version",
                       absl::StrCat("devbroker-kube ", Version(), " (", GitRevision(), ")"));
}

std::string ApiServerOfThePod() {
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || port == nullptr) return "";
  return absl::StrContains(host, ':') ? absl::StrCat("https://[", host, "]:", port)
                                      : absl::StrCat("https://", host, ":", port);
}

absl::Status Complete(const Texts& texts, Options& options) {
  for (const std::string& text : texts.slices) RETURN_IF_ERROR(options.slices.Add(text));
  for (const std::string& text : texts.mounts) {
    const std::vector<std::string> paths = absl::StrSplit(text, ':');
    if (paths.size() > 2 || !paths.front().starts_with('/') || !paths.back().starts_with('/')) {
      return Error(reason::kBadRequest, "--mount takes one or two absolute paths, not ",
                   Quote(text));
    }
    options.mounts.push_back({paths.front(), paths.back()});
  }
  if (!options.token_socket.is_absolute() || !options.kubelet_dir.is_absolute()) {
    return Error(reason::kBadRequest, "--token-socket and --kubelet-dir take absolute paths");
  }
  ASSIGN_OR_RETURN(options.interval, ParseDuration(texts.interval));
  if (options.interval < absl::Milliseconds(10) || options.interval > absl::Minutes(1)) {
    return Error(reason::kBadRequest, "--interval must be from 10ms to 1m");
  }
  if (options.mode != "dra") return absl::OkStatus();
  if (options.node.empty()) return Error(reason::kBadRequest, "the mode dra needs --node");
  if (options.api_server.empty()) options.api_server = ApiServerOfThePod();
  if (options.api_server.starts_with("https://")) return absl::OkStatus();
  return Error(reason::kBadRequest,
               "outside a pod, the mode dra needs --api-server https://HOST:PORT");
}

int Serve(const Options& options) {
  // Blocked before any thread starts, so that only the pause sees them.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  spdlog::set_default_logger(spdlog::stderr_logger_mt("devbroker-kube"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%fZ %l: %v", spdlog::pattern_time_type::utc);
  spdlog::info("devbroker-kube {} ({}) is starting, in the mode {}", Version(), GitRevision(),
               options.mode);
  const timespec interval = absl::ToTimespec(options.interval);
  const absl::Status status =
      RunRounds(options, [&] { return sigtimedwait(&signals, nullptr, &interval) < 0; });
  if (status.ok()) return 0;
  spdlog::error("{}", Printable(status.message()));
  if (absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status)) return kExitNotAllowed;
  return absl::IsInvalidArgument(status) ? kExitBadFlag : kExitFailure;
}

int Main(int argc, char** argv) {
  CLI::App app("Offers this node's devices to Kubernetes as slices, and leases them for its pods.",
               "devbroker-kube");
  Options options;
  Texts texts;
  DeclareFlags(app, options, texts);
  absl::Status status;
  try {
    app.parse(argc, argv);
    status = Complete(texts, options);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    status = Error(reason::kBadRequest, Printable(error.what()));
  }
  if (status.ok()) return Serve(options);
  std::cerr << "devbroker-kube: " << status.message() << "; see --help\n";
  return kExitBadFlag;
}

}  // namespace
}  // namespace devbroker::kube

int main(int argc, char** argv) { return devbroker::kube::Main(argc, argv); }
