#ifndef DEVBROKER_BASE_STATUS_MACROS_H_
#define DEVBROKER_BASE_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Returns from the enclosing function if an absl::Status is an error.
#define RETURN_IF_ERROR(expression)                                            \
  do {                                                                         \
    if (absl::Status failure_ = (expression); !failure_.ok()) return failure_; \
  } while (false)

// Moves an absl::StatusOr's value into `target`, which may be a declaration, or returns its error.
#define ASSIGN_OR_RETURN(target, ...) \
  DEVBROKER_ASSIGN_OR_RETURN(DEVBROKER_JOIN(result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` can be a declaration.
#define DEVBROKER_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                          \
  if (!result.ok()) return std::move(result).status();  \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define DEVBROKER_JOIN(a, b) DEVBROKER_JOIN_EXPANDED(a, b)
#define DEVBROKER_JOIN_EXPANDED(a, b) a##b

#endif  // DEVBROKER_BASE_STATUS_MACROS_H_
