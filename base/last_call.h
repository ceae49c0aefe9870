#ifndef DEVBROKER_BASE_LAST_CALL_H_
#define DEVBROKER_BASE_LAST_CALL_H_

#include <functional>
#include <utility>

namespace devbroker {

// Calls a function when it is destroyed. Held in a shared_ptr, it tells when all of an unknown
// number of things are done.
class LastCall {
 public:
  LastCall() = default;
  LastCall(const LastCall&) = delete;
  LastCall& operator=(const LastCall&) = delete;
  ~LastCall() {
    if (function_) function_();
  }

  void Set(std::function<void()> function) { function_ = std::move(function); }

 private:
  std::function<void()> function_;
};

}  // namespace devbroker

#endif  // DEVBROKER_BASE_LAST_CALL_H_
