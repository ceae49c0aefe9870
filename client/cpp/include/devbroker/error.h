// Every failure is an absl::Status with a canonical code and a sentence for people. These read
// the parts that are meant for programs.

#ifndef DEVBROKER_ERROR_H_
#define DEVBROKER_ERROR_H_

#include <map>
#include <string>

#include "absl/status/status.h"

namespace devbroker {

// A stable name for the cause, such as "LEASE_EXPIRED". Empty for a failure of the connection
// (UNAVAILABLE) and for a timeout (DEADLINE_EXCEEDED).
std::string ErrorReason(const absl::Status& status);

// The facts behind the message, such as "needed_bytes" or "decision_id".
std::map<std::string, std::string> ErrorDetails(const absl::Status& status);

}  // namespace devbroker

#endif  // DEVBROKER_ERROR_H_
