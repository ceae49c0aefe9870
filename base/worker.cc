#include "base/worker.h"

#include <utility>

#include "base/linger.h"

namespace devbroker {

Worker::Worker(bool linger)
    : linger_(linger), thread_([this] {
        while (const std::function<void()> task = Next()) task();
      }) {}

Worker::~Worker() {
  {
    const MutexLock lock(mutex_);
    ending_ = true;
  }
  changed_.NotifyOne();
  thread_.join();
}

void Worker::Post(std::function<void()> task) {
  {
    const MutexLock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  posted_.fetch_add(1);
  changed_.NotifyOne();
}

std::function<void()> Worker::Next() {
  if (linger_) Linger([this] { return posted_ > taken_; });
  const MutexLock lock(mutex_);
  while (tasks_.empty() && !ending_) changed_.Wait(mutex_);
  if (tasks_.empty()) return nullptr;
  std::function<void()> task = std::move(tasks_.front());
  tasks_.pop_front();
  ++taken_;
  return task;
}

}  // namespace devbroker
