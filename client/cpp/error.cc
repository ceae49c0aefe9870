#include "devbroker/error.h"

#include "base/error.h"

namespace devbroker {

std::string ErrorReason(const absl::Status& status) { return ReasonOf(status); }

std::map<std::string, std::string> ErrorDetails(const absl::Status& status) {
  return DetailsOf(status);
}

}  // namespace devbroker
