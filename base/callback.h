#ifndef DEVBROKER_BASE_CALLBACK_H_
#define DEVBROKER_BASE_CALLBACK_H_

#include <functional>

#include "absl/status/statusor.h"

namespace devbroker {

// Receive the outcome of work that ends later. Unless a function says otherwise, it calls its
// callback exactly once, with no lock held, on any thread, and possibly before it returns.
using Done = std::function<void(absl::Status)>;
template <typename T>
using Callback = std::function<void(absl::StatusOr<T>)>;

}  // namespace devbroker

#endif  // DEVBROKER_BASE_CALLBACK_H_
