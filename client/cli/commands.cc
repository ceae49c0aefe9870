#include "client/cli/commands.h"

namespace devbroker::cli {

std::vector<Part> PartsOf(const Arguments& arguments) {
  std::vector<Part> parts(arguments.parts, arguments.part);
  if (arguments.cpus || arguments.host_memory) {
    parts.push_back({.device = "cpu",
                     .units = arguments.cpus.value_or(1),
                     .memory_bytes = arguments.host_memory,
                     .near_part = 0});
  }
  return parts;
}

LeaseOptions LeaseOptionsOf(const Arguments& arguments) {
  LeaseOptions options = arguments.lease_options;
  // A held lease is renewed, so the library's short default suits it.
  options.ttl = arguments.ttl.value_or(options.tied ? LeaseOptions().ttl : absl::Hours(1));
  if (arguments.no_ttl) options.ttl = kNoTtl;
  return options;
}

absl::StatusOr<Client> Connect(const Arguments& arguments, absl::Duration retry_timeout) {
  return Client::Connect(arguments.server, {.retry_timeout = retry_timeout});
}

}  // namespace devbroker::cli
