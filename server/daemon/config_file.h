#ifndef DEVBROKER_SERVER_DAEMON_CONFIG_FILE_H_
#define DEVBROKER_SERVER_DAEMON_CONFIG_FILE_H_

#include <filesystem>

#include "absl/status/status.h"
#include "server/daemon/settings.h"

namespace devbroker::server {

// Applies a YAML file's settings. An error names the file, the line and the key.
absl::Status ReadConfigFile(const std::filesystem::path& file, Settings& settings);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_CONFIG_FILE_H_
