#ifndef DEVBROKER_TESTS_UNIT_SERVER_STEPPED_STORE_H_
#define DEVBROKER_TESTS_UNIT_SERVER_STEPPED_STORE_H_

#include <sqlite3.h>

#include <cstdint>
#include <filesystem>
#include <memory>

#include "base/mutex.h"
#include "server/store/store.h"

namespace devbroker::server {

// The real store over a real database, whose thread runs only while the test waits in Step(). So
// the test decides what each commit holds, whether it fails, and what a crash loses.
class SteppedStore {
 public:
  SteppedStore(const std::filesystem::path& folder, Retention retention, Recovered& recovered) {
    // SQLite calls this with each connection that it opens.
    const auto entry = reinterpret_cast<void (*)()>(&Attach);
    opening_ = this;
    sqlite3_auto_extension(entry);
    store_ = Store::Open(folder, "state.db", retention, recovered).value();
    sqlite3_cancel_auto_extension(entry);
    Step();
  }

  // Like a crash: what is not committed is lost. Its callbacks hear that the disk has failed.
  ~SteppedStore() {
    {
      const MutexLock lock(mutex_);
      failing_ = true;
      ++steps_begun_;
    }
    changed_.NotifyAll();
    store_->Close();
  }

  Store& store() { return *store_; }

  // While it is set, every commit is rolled back.
  void set_failing(bool failing) { failing_ = failing; }
  bool failing() const { return failing_; }

  // Commits what is queued, and makes its callbacks. Returns whether there was anything to commit.
  bool Step() {
    const uint64_t commits_before = commits_;
    // A read runs after the writes that came before it, and this one then holds the thread.
    store_->FindDecisions({.max_id = 0}, [this](const auto& /*found*/) { Park(); });
    const MutexLock lock(mutex_);
    ++steps_begun_;
    changed_.NotifyAll();
    while (steps_ended_ < steps_begun_) changed_.Wait(mutex_);
    return commits_ != commits_before;
  }

  // Also commits what the callbacks write.
  void Settle() {
    while (Step()) {
    }
  }

 private:
  static int Attach(sqlite3* connection, char** /*error*/, const sqlite3_api_routines* /*api*/) {
    const auto veto = [](void* self) {
      auto& stepped = *static_cast<SteppedStore*>(self);
      ++stepped.commits_;
      return stepped.failing_ ? 1 : 0;
    };
    sqlite3_commit_hook(connection, veto, opening_);
    return SQLITE_OK;
  }

  void Park() {
    const MutexLock lock(mutex_);
    ++steps_ended_;
    changed_.NotifyAll();
    while (steps_begun_ <= steps_ended_) changed_.Wait(mutex_);
  }

  static inline SteppedStore* opening_ = nullptr;

  Mutex mutex_;
  Condition changed_;
  uint64_t steps_begun_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t steps_ended_ ABSL_GUARDED_BY(mutex_) = 0;
  // These need no lock, since the two threads take turns.
  bool failing_ = false;
  uint64_t commits_ = 0;
  std::unique_ptr<Store> store_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_TESTS_UNIT_SERVER_STEPPED_STORE_H_
