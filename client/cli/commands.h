// The commands, and the arguments that they take.

#ifndef DEVBROKER_CLIENT_CLI_COMMANDS_H_
#define DEVBROKER_CLIENT_CLI_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/cli/check.h"
#include "client/cli/console.h"
#include "client/cli/operator/arguments.h"
#include "devbroker/client.h"

namespace devbroker::cli {

// How many `decisions` lists, with no --limit.
inline constexpr uint32_t kDefaultDecisions = 20;

// How long `lease watch` and `device drain` wait for a daemon that has gone away.
inline constexpr absl::Duration kRestartPatience = absl::Minutes(1);

// A command line, parsed. Each command reads the fields that it has flags for.
struct Arguments {
  std::string server;
  Credentials credentials;
  bool json = false;
  bool verbose = false;
  bool count_only = false;

  // REQUEST: `parts` copies of `part`, and a part of the CPU if either of the last two is set.
  Part part;
  uint32_t parts = 1;
  std::optional<uint32_t> cpus;
  std::optional<uint64_t> host_memory;

  // LeaseOptionsOf() adds the TTL. --hold is `tied`.
  LeaseOptions lease_options;
  std::optional<absl::Duration> ttl;
  bool no_ttl = false;
  LabelChange label_change;

  std::optional<std::string> lease_id;
  // A selector or an id; for `sync`, also an index.
  std::optional<std::string> device;
  v1::DeviceType type = v1::DEVICE_TYPE_UNSPECIFIED;

  std::string reason;
  std::optional<absl::Duration> deadline;
  bool force = false;

  std::string input;
  std::optional<std::string> output;
  bool dry_run = false;

  v1::DecisionFilter filter;
  std::optional<uint32_t> limit;
  std::string page_token;
  bool follow = false;
  std::optional<uint64_t> after_id;

  // If absent, all of them.
  std::optional<Layout> layout;
  Halving halving = Halving::kEqually;

  // `run`: the program and its arguments, and the time from SIGTERM to SIGKILL.
  std::vector<std::string> program;
  absl::Duration grace = absl::Seconds(10);
  bool quiet = false;

  TokenOptions token;
  std::string token_id;

  OperatorArguments ops;
};

std::vector<Part> PartsOf(const Arguments& arguments);
LeaseOptions LeaseOptionsOf(const Arguments& arguments);

// By default, a command fails as soon as the daemon is away.
absl::StatusOr<Client> Connect(const Arguments& arguments,
                               absl::Duration retry_timeout = absl::ZeroDuration());

using Command = absl::Status (*)(const Arguments&, Console&);

absl::Status RunDevices(const Arguments& arguments, Console& console);
absl::Status RunDeviceRescan(const Arguments& arguments, Console& console);
absl::Status RunVersion(const Arguments& arguments, Console& console);

absl::Status RunDeviceCordon(const Arguments& arguments, Console& console);
absl::Status RunDeviceUncordon(const Arguments& arguments, Console& console);
absl::Status RunDeviceDrain(const Arguments& arguments, Console& console);

absl::Status RunSelect(const Arguments& arguments, Console& console);
absl::Status RunDecisions(const Arguments& arguments, Console& console);

absl::Status RunLeaseAcquire(const Arguments& arguments, Console& console);
absl::Status RunLeaseShow(const Arguments& arguments, Console& console);
absl::Status RunLeaseEnv(const Arguments& arguments, Console& console);
absl::Status RunLeaseRenew(const Arguments& arguments, Console& console);
absl::Status RunLeaseList(const Arguments& arguments, Console& console);
absl::Status RunLeaseWatch(const Arguments& arguments, Console& console);
absl::Status RunLeaseLabel(const Arguments& arguments, Console& console);
absl::Status RunLeaseRelease(const Arguments& arguments, Console& console);
absl::Status RunLeaseRevoke(const Arguments& arguments, Console& console);

// Returns only with a failure of its own. Otherwise the process ends as the program did.
absl::Status RunProgram(const Arguments& arguments, Console& console);

absl::Status RunNonzero(const Arguments& arguments, Console& console);
absl::Status RunSync(const Arguments& arguments, Console& console);

absl::Status RunCheck(const Arguments& arguments, Console& console);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_COMMANDS_H_
