// What the daemon and its clients agree on about the companion socket. companion.proto explains it.

#ifndef DEVBROKER_BASE_COMPANION_H_
#define DEVBROKER_BASE_COMPANION_H_

#include <cstddef>

namespace devbroker {

inline constexpr const char* kCompanionSuffix = ".companion";

// For a request, and for a response's coordinates.
inline constexpr size_t kMaxLocalJobBytes = size_t{64} << 10;

}  // namespace devbroker

#endif  // DEVBROKER_BASE_COMPANION_H_
