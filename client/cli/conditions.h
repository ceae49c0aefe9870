// The language of --where and --prefer. An error is BAD_SELECTOR, and marks the bad part.

#ifndef DEVBROKER_CLIENT_CLI_CONDITIONS_H_
#define DEVBROKER_CLIENT_CLI_CONDITIONS_H_

#include <string>

#include "absl/status/statusor.h"
#include "devbroker/v1/request.pb.h"

namespace devbroker::cli {

// A property, a comparison and a value, with any spaces between them:
//
//   name, vendor          ~ !~        text that it contains
//   memory, free_memory   >= > <= <   a size
//   free_units            >= > <= <   a number
//   numa                  = !=        a node
absl::StatusOr<v1::DeviceCondition> ParseCondition(const std::string& text);

// "CONDITION:POINTS", or "MEASURE:POINTS" for each of free_units, or each GiB of memory or
// free_memory.
absl::StatusOr<v1::DeviceWeight> ParseWeight(const std::string& text);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_CONDITIONS_H_
