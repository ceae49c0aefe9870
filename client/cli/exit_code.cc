#include "client/cli/exit_code.h"

namespace devbroker::cli {

ExitCode ExitCodeFor(const absl::Status& status) {
  if (status.ok()) return ExitCode::kDone;
  if (ReasonOf(status).starts_with("BAD_") || HasReason(status, reason::kNotSupported) ||
      HasReason(status, reason::kNotInContext) || HasReason(status, reason::kFeatureNotSupported) ||
      HasReason(status, reason::kDeviceNotFound)) {
    return ExitCode::kBadInput;
  }
  if (HasReason(status, reason::kNoDevice) || HasReason(status, reason::kDevicesBusy)) {
    return ExitCode::kNoDevice;
  }
  if (absl::IsUnavailable(status)) return ExitCode::kUnreachable;
  if (absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status) ||
      HasReason(status, reason::kQuotaExceeded)) {
    return ExitCode::kNotAllowed;
  }
  return ExitCode::kFailed;
}

}  // namespace devbroker::cli
