#ifndef DEVBROKER_BACKENDS_CPU_SYSTEM_ERROR_H_
#define DEVBROKER_BACKENDS_CPU_SYSTEM_ERROR_H_

#include <system_error>

#include "base/error.h"

namespace devbroker::cpu {

// The error for a failed system call. On a CPU, the vendor's code is an errno value.
inline absl::Status SystemError(const Reason& reason, absl::string_view what, int code) {
  return WithDetail(
      Error(reason, what, ": ", std::generic_category().message(code), " (errno ", code, ")"),
      "vendor_code", code);
}

}  // namespace devbroker::cpu

#endif  // DEVBROKER_BACKENDS_CPU_SYSTEM_ERROR_H_
