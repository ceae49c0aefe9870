// Filter strings, such as "cuda:gpu:1,cpu": the language of DPC++'s filter_selector.

#ifndef DEVBROKER_SERVER_SELECTION_FILTER_H_
#define DEVBROKER_SERVER_SELECTION_FILTER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/inventory/inventory.h"

namespace devbroker::server {

// What stands between two commas. At least one member is set.
struct Filter {
  std::optional<std::string> backend;
  std::optional<hal::DeviceType> type;
  // Counts from 0 among the visible devices that have the backend and the type.
  std::optional<uint32_t> number;

  bool operator==(const Filter&) const = default;
};

// Gives at least one filter, or BAD_SELECTOR. The inventory supplies the backend words, and the ids
// that a mistake may have been meant for.
absl::StatusOr<std::vector<Filter>> ParseFilters(absl::string_view text,
                                                 const Inventory& inventory);

// "cuda:gpu:1,cpu", however they were written.
std::string Describe(std::span<const Filter> filters);

// Weakest first.
enum class FilterMatch : uint8_t {
  kNone,
  kLoose,   // The filter says nothing of the device's type.
  kPinned,  // The filter has a type, a number, or a backend with one type of device.
};

// Each device's strongest match with any of the filters.
std::vector<FilterMatch> Match(std::span<const Filter> filters, std::span<const Device> devices);

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_SELECTION_FILTER_H_
