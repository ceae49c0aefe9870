#ifndef DEVBROKER_SERVER_DAEMON_SETTINGS_H_
#define DEVBROKER_SERVER_DAEMON_SETTINGS_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/daemon/logging.h"
#include "server/rpc/address.h"

namespace devbroker::server {

// The daemon's settings. docs/configuration.md explains each.
struct Settings {
  std::vector<ListenAddress> listen;
  bool insecure = false;
  std::filesystem::path state_dir;
  std::filesystem::path driver_dir;
  LogFormat log_format = LogFormat::kText;
  spdlog::level::level_enum log_level = spdlog::level::info;
  std::optional<uint64_t> memory_reserve;
  std::optional<uint64_t> host_quota;
  uint64_t decisions_to_keep = 100'000;
  uint64_t ended_leases_to_keep = 10'000;
};

// Every key, such as "log.level", in the order of the documentation.
std::vector<std::string> SettingKeys();

// Sets one of SettingKeys() from text, the same way for a flag as for a file. "listen" adds to a
// list.
absl::Status ApplySetting(const std::string& key, const std::string& value, Settings& settings);

// Fills in the defaults that depend on the machine and the user, and checks the whole.
absl::Status CompleteSettings(Settings& settings);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_SETTINGS_H_
