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
#include "server/selection/trace.h"
#include "server/store/retention.h"

namespace devbroker::server {

// Not yet parsed, since the drivers that are installed decide which backends it may name.
struct AllowSetting {
  std::string text;
  std::string origin;
};

// The daemon's settings. docs/configuration.md explains each.
struct Settings {
  std::vector<ListenAddress> listen;
  bool insecure = false;
  std::filesystem::path state_dir;
  std::filesystem::path driver_dir;
  std::optional<AllowSetting> allow;
  std::optional<std::filesystem::path> simulate;
  LogFormat log_format = LogFormat::kText;
  spdlog::level::level_enum log_level = spdlog::level::info;
  Trace trace;
  std::optional<uint64_t> memory_reserve;
  std::optional<uint64_t> host_quota;
  Retention retention;
  uint64_t ended_leases_to_keep = 10'000;
};

// Every key, such as "log.level", in the order of the documentation.
std::vector<std::string> SettingKeys();

// Sets one of SettingKeys() from text, the same way for a flag as for a file. "listen" adds to a
// list. An error starts with `origin`, which is the flag or the place in the file.
absl::Status ApplySetting(const std::string& key, const std::string& value,
                          const std::string& origin, Settings& settings);

// Fills in the defaults that depend on the machine, the user and the environment, and checks the
// whole.
absl::Status CompleteSettings(Settings& settings);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_SETTINGS_H_
