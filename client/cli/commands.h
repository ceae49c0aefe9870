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
#include "devbroker/client.h"

namespace devbroker::cli {

// How many `decisions` lists, with no --limit.
inline constexpr uint32_t kDefaultDecisions = 20;

// A command line, parsed. Each command reads the fields that it has flags for.
struct Arguments {
  std::string server;
  bool json = false;
  bool verbose = false;
  bool count_only = false;

  // REQUEST: `parts` copies of `part`.
  Part part;
  uint32_t parts = 1;
  LeaseOptions lease_options{.ttl = absl::Hours(1)};

  std::optional<std::string> lease_id;
  // A selector or an id; for `sync`, also an index.
  std::optional<std::string> device;
  v1::DeviceType type = v1::DEVICE_TYPE_UNSPECIFIED;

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
};

inline std::vector<Part> PartsOf(const Arguments& arguments) {
  return std::vector<Part>(arguments.parts, arguments.part);
}

using Command = absl::Status (*)(const Arguments&, Console&);

absl::Status RunDevices(const Arguments& arguments, Console& console);
absl::Status RunVersion(const Arguments& arguments, Console& console);

absl::Status RunSelect(const Arguments& arguments, Console& console);
absl::Status RunDecisions(const Arguments& arguments, Console& console);

absl::Status RunLeaseAcquire(const Arguments& arguments, Console& console);
absl::Status RunLeaseShow(const Arguments& arguments, Console& console);
absl::Status RunLeaseRenew(const Arguments& arguments, Console& console);
absl::Status RunLeaseList(const Arguments& arguments, Console& console);
absl::Status RunLeaseRelease(const Arguments& arguments, Console& console);
absl::Status RunLeaseRevoke(const Arguments& arguments, Console& console);

absl::Status RunNonzero(const Arguments& arguments, Console& console);
absl::Status RunSync(const Arguments& arguments, Console& console);

absl::Status RunCheck(const Arguments& arguments, Console& console);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_COMMANDS_H_
