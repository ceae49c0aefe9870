#ifndef DEVBROKER_TESTS_FUZZ_FUZZING_H_
#define DEVBROKER_TESTS_FUZZ_FUZZING_H_

#include <cstdlib>
#include <iostream>
#include <string_view>

#include "absl/status/status.h"
#include "base/error.h"
#include "base/text.h"

namespace devbroker {

// Each target defines this. It must not crash on any input.
void Fuzz(absl::string_view input);

inline void Require(bool condition, std::string_view what) {
  if (condition) return;
  std::cerr << "this does not hold: " << what << '\n';
  std::abort();
}

// An error has a reason, and a message that is short and safe to print.
inline void RequireFit(const absl::Status& status) {
  if (status.ok()) return;
  constexpr size_t kMaxBytes = size_t{32} << 10;
  Require(!ReasonOf(status).empty(), "an error has a reason");
  Require(status.message().size() < kMaxBytes, "an error is short");
  Require(Printable(status.message()) == status.message(), "an error is printable");
}

}  // namespace devbroker

#endif  // DEVBROKER_TESTS_FUZZ_FUZZING_H_
