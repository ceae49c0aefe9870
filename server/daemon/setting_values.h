// Reads the values of settings from text. Errors are BAD_REQUEST, and quote the text.

#ifndef DEVBROKER_SERVER_DAEMON_SETTING_VALUES_H_
#define DEVBROKER_SERVER_DAEMON_SETTING_VALUES_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/daemon/logging.h"
#include "server/rpc/address.h"
#include "server/selection/trace.h"
#include "server/store/access_records.h"

namespace devbroker::server {

absl::StatusOr<bool> ParseSwitch(const std::string& text);
absl::StatusOr<std::filesystem::path> ParsePath(const std::string& text);
absl::StatusOr<TcpAddress> ParseTcpAddress(const std::string& text);
absl::StatusOr<LogFormat> ParseLogFormat(const std::string& text);
absl::StatusOr<spdlog::level::level_enum> ParseLogLevel(const std::string& text);
absl::StatusOr<Trace> ParseTrace(const std::string& text);
absl::StatusOr<Role> ParseDefaultRole(const std::string& text);
absl::StatusOr<int32_t> ParsePriority(const std::string& text);

absl::StatusOr<uint64_t> ParseCount(const std::string& text);  // Above 0.
absl::StatusOr<uint64_t> ParseCountOrZero(const std::string& text);
absl::StatusOr<uint32_t> ParseFaultCount(const std::string& text);

// A size under 1 MiB is taken for a forgotten unit.
absl::StatusOr<uint64_t> ParseSize(const std::string& text);
absl::StatusOr<uint64_t> ParseSizeOrZero(const std::string& text);

// No period is over 365 days, so none can overflow a deadline.
absl::StatusOr<absl::Duration> ParsePeriod(const std::string& text);  // At least 1 ms.
absl::StatusOr<absl::Duration> ParsePeriodOrZero(const std::string& text);
// "never" is infinite.
absl::StatusOr<absl::Duration> ParsePeriodOrNever(const std::string& text);
// "never" is nothing.
absl::StatusOr<std::optional<absl::Duration>> ParseTimeLimit(const std::string& text);
absl::StatusOr<absl::Duration> ParseKeepalive(const std::string& text);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_DAEMON_SETTING_VALUES_H_
