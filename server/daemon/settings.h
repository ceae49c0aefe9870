#ifndef DEVBROKER_SERVER_DAEMON_SETTINGS_H_
#define DEVBROKER_SERVER_DAEMON_SETTINGS_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/access/access_policy.h"
#include "server/access/throttle.h"
#include "server/daemon/logging.h"
#include "server/health/health_policy.h"
#include "server/leases/policy.h"
#include "server/mps/choice.h"
#include "server/rpc/doors.h"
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
  Doors doors;
  AccessPolicy access;
  CallLimits calls;
  std::optional<TcpAddress> metrics;
  std::filesystem::path state_dir;
  std::filesystem::path driver_dir;
  std::filesystem::path boot_id_file = "/proc/sys/kernel/random/boot_id";
  std::optional<AllowSetting> allow;
  std::optional<std::filesystem::path> simulate;
  MpsChoice mps;
  std::filesystem::path mps_dir;
  bool mps_external = false;
  std::vector<std::string> kubernetes;  // Types and ids of devices.
  LogFormat log_format = LogFormat::kText;
  spdlog::level::level_enum log_level = spdlog::level::info;
  Trace trace;
  std::optional<uint64_t> memory_reserve;
  std::optional<uint64_t> host_quota;
  Retention retention;
  uint64_t ended_leases_to_keep = 10'000;
  Policy leases;  // With the quotas, but not the trace level.
  HealthPolicy health;
};

// Every key, such as "log.level", in the order of the documentation, but for the owners' quotas.
std::vector<std::string> SettingKeys();
bool TakesList(const std::string& key);
// The keys within one quota, such as "gpu.units".
std::vector<std::string> QuotaKeys();

// Sets one of SettingKeys() from text, the same way for a flag as for a file. One that
// TakesList() is added to; "access.priorities" takes "WHO=N".
// An error starts with `origin`, which is the flag or the place in the file.
absl::Status ApplySetting(const std::string& key, const std::string& value,
                          const std::string& origin, Settings& settings);
// The same for one of QuotaKeys().
absl::Status ApplySetting(const std::string& key, const std::string& value,
                          const std::string& origin, Quota& quota);

// Names what differs between the two, of what a running daemon can't change.
std::vector<std::string> ChangesThatNeedRestart(const Settings& running, const Settings& wanted);

// Fills in the defaults that depend on the machine, the user and the environment, and checks the
// whole.
absl::Status CompleteSettings(Settings& settings);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_SETTINGS_H_
