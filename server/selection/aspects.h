// The SYCL 2020 aspects that a request requires and denies.

#ifndef DEVBROKER_SERVER_SELECTION_ASPECTS_H_
#define DEVBROKER_SERVER_SELECTION_ASPECTS_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/inventory/inventory.h"

namespace devbroker::server {

struct Aspects {
  std::vector<std::string> required;
  std::vector<std::string> denied;
};

// The names in lower case, each once. An unknown name is BAD_SELECTOR.
absl::StatusOr<std::vector<std::string>> ParseAspects(std::span<const std::string> names);

// The required aspects that the device lacks and the denied ones that it has; nothing if none.
std::optional<std::string> WhyRejected(const Aspects& aspects, const Device& device);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_ASPECTS_H_
