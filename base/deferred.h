#ifndef DEVBROKER_BASE_DEFERRED_H_
#define DEVBROKER_BASE_DEFERRED_H_

#include <functional>
#include <utility>
#include <vector>

namespace devbroker {

// Collects calls and makes them, in order, when it is destroyed. Declared before a MutexLock, it
// makes them after the lock is released.
class Deferred {
 public:
  Deferred() = default;
  Deferred(const Deferred&) = delete;
  Deferred& operator=(const Deferred&) = delete;
  ~Deferred() {
    for (const std::function<void()>& call : calls_) call();
  }

  template <typename Function, typename... Arguments>
  void Call(Function function, Arguments... arguments) {
    calls_.emplace_back(std::bind_front(std::move(function), std::move(arguments)...));
  }

 private:
  std::vector<std::function<void()>> calls_;
};

}  // namespace devbroker

#endif  // DEVBROKER_BASE_DEFERRED_H_
