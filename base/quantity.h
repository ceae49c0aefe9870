// Sizes, durations and shares, as people write them. Errors are BAD_REQUEST and quote the text.

#ifndef DEVBROKER_BASE_QUANTITY_H_
#define DEVBROKER_BASE_QUANTITY_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace devbroker {

// Reads "4096", "2GiB", "1.5 GB" or "2G", in any letter case. "G", "Gi" and "GiB" are powers of
// 1,024; "GB" is a power of 1,000.
absl::StatusOr<uint64_t> ParseBytes(absl::string_view text);

// Writes "512 B" or "1.5 GiB", to one decimal place.
std::string FormatBytes(uint64_t bytes);

// Reads "30s", "1.5h", "1h 30m", "2d" or a bare number of seconds.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);

// A fraction above 0 and at most 1.
struct Share {
  uint32_t numerator = 1;
  uint32_t denominator = 1;
};

// Reads "1/4", "25%" or "0.25", in lowest terms.
absl::StatusOr<Share> ParseShare(absl::string_view text);

}  // namespace devbroker

#endif  // DEVBROKER_BASE_QUANTITY_H_
