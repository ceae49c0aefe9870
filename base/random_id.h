#ifndef DEVBROKER_BASE_RANDOM_ID_H_
#define DEVBROKER_BASE_RANDOM_ID_H_

#include <cstdint>
#include <string>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"

namespace devbroker {

// "<kind>-" and 16 random hex digits. An id from before a restart names nothing new after it.
inline std::string RandomId(absl::string_view kind) {
  thread_local absl::BitGen random;
  return absl::StrCat(kind, "-", absl::Hex(absl::Uniform<uint64_t>(random), absl::kZeroPad16));
}

}  // namespace devbroker

#endif  // DEVBROKER_BASE_RANDOM_ID_H_
