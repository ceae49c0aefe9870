#include "base/worker.h"

#include <utility>

namespace devbroker {

Worker::Worker()
    : thread_([this] {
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
  const MutexLock lock(mutex_);
  tasks_.push_back(std::move(task));
  changed_.NotifyOne();
}

std::function<void()> Worker::Next() {
  const MutexLock lock(mutex_);
  while (tasks_.empty() && !ending_) changed_.Wait(mutex_);
  if (tasks_.empty()) return nullptr;
  std::function<void()> task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

}  // namespace devbroker
