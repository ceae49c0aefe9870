#ifndef DEVBROKER_CLIENT_KUBERNETES_ROUNDS_H_
#define DEVBROKER_CLIENT_KUBERNETES_ROUNDS_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/kubernetes/options.h"

namespace devbroker::kube {

// Runs the plugin. After each round it calls `pause`, and returns if that gives false. It waits out
// whatever is away, and fails only if the daemon will never serve it.
absl::Status RunRounds(const Options& options, absl::FunctionRef<bool()> pause);

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_ROUNDS_H_
