// Which devices the daemon shows, in the language of ONEAPI_DEVICE_SELECTOR.

#ifndef DEVBROKER_SERVER_INVENTORY_ALLOW_LIST_H_
#define DEVBROKER_SERVER_INVENTORY_ALLOW_LIST_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "backends/hal/device_info.h"

namespace devbroker::server {

// One target with its term's backend. Whatever is empty is a wildcard.
struct AllowTarget {
  std::optional<std::string> backend;
  std::optional<hal::DeviceType> type;
  // The root's number within its backend, then a child's position, then a grandchild's.
  std::vector<std::optional<uint32_t>> levels = {std::nullopt};
};

// "cuda:0.*", whatever the case, spaces and leading zeros that it was written with.
std::string Describe(const AllowTarget& target);

// The targets, in the order written. With no accepts, every root is accepted.
struct AllowList {
  std::vector<AllowTarget> accepts;
  std::vector<AllowTarget> discards;
};

// Errors are BAD_SELECTOR, and mark the bad part. `backend_words` are in lower case.
absl::StatusOr<AllowList> ParseAllowList(absl::string_view text,
                                         std::span<const std::string> backend_words);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_INVENTORY_ALLOW_LIST_H_
