// Sizes, durations and shares, and the conditions of --where and --prefer, which have them.

#include <numeric>
#include <string>

#include "base/quantity.h"
#include "client/cli/conditions.h"
#include "tests/fuzz/fuzzing.h"

namespace devbroker {

void Fuzz(absl::string_view input) {
  const absl::StatusOr<uint64_t> bytes = ParseBytes(input);
  RequireFit(bytes.status());
  if (bytes.ok()) {
    Require(*bytes <= INT64_MAX && ParseBytes(absl::StrCat(*bytes)) == bytes,
            "a size is read back as it is written");
  }

  const absl::StatusOr<absl::Duration> duration = ParseDuration(input);
  RequireFit(duration.status());
  Require(
      !duration.ok() || (*duration >= absl::ZeroDuration() && *duration < absl::InfiniteDuration()),
      "a duration is finite and not negative");

  const absl::StatusOr<Share> share = ParseShare(input);
  RequireFit(share.status());
  Require(!share.ok() || (share->numerator > 0 && share->numerator <= share->denominator &&
                          std::gcd(share->numerator, share->denominator) == 1),
          "a share is above 0, at most 1, and in lowest terms");

  RequireFit(cli::ParseCondition(std::string(input)).status());
  RequireFit(cli::ParseWeight(std::string(input)).status());
}

}  // namespace devbroker
