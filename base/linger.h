#ifndef DEVBROKER_BASE_LINGER_H_
#define DEVBROKER_BASE_LINGER_H_

#include <sched.h>

#include <chrono>

namespace devbroker {

// Waking a thread on an idle core, with cold caches, costs 40 to 100 µs, and a job passes through
// several threads. That is as long as a GPU takes over a hundred million elements. So a thread on a
// call's path keeps looking for a moment before it sleeps, giving way to any other that can run.
//
// Returns whether `ready` became true in that time.
template <typename Ready>
bool Linger(Ready ready, std::chrono::microseconds limit = std::chrono::milliseconds(2)) {
  const auto end = std::chrono::steady_clock::now() + limit;
  while (!ready()) {
    if (std::chrono::steady_clock::now() >= end) return false;
    sched_yield();
  }
  return true;
}

}  // namespace devbroker

#endif  // DEVBROKER_BASE_LINGER_H_
