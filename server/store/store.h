#ifndef DEVBROKER_SERVER_STORE_STORE_H_
#define DEVBROKER_SERVER_STORE_STORE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "base/callback.h"
#include "base/mutex.h"
#include "base/unique_fd.h"
#include "server/store/database.h"
#include "server/store/decision_rows.h"
#include "server/store/lease_record.h"

namespace devbroker::server {

// What an earlier daemon left.
struct Recovered {
  std::vector<LeaseRecord> leases;  // Ended ones come last, in the order that they ended.
  uint64_t last_fencing_token = 0;
  uint64_t last_decision_id = 0;
};

// The daemon's durable state. One thread applies writes in order, and commits together all that
// arrive during the previous commit. No call waits for the disk, and callbacks run on that thread,
// never inside the call, so callers may hold locks. Thread-safe.
class Store {
 public:
  // Creates `folder` if need be, and fails if another daemon is using it.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& folder,
                                                     uint64_t decisions_to_keep,
                                                     Recovered& recovered);

  Store(UniqueFd lock, Database database, uint64_t decisions_to_keep);
  ~Store() { Close(); }

  // Stores a lease and its decisions, all or none.
  void Grant(LeaseRecord lease, std::vector<Decision> decisions, Done committed);
  void End(uint64_t fencing_token, LeaseEnd end, Done committed);
  // Deletes an ended lease, along with the next commit.
  void Forget(uint64_t fencing_token);
  // Stores a decision that nothing waits for. It is dropped if the disk is far behind.
  void Record(Decision decision);

  // Sees every earlier write.
  void FindDecisions(DecisionQuery query, Callback<std::vector<Decision>> found);

  // Finishes what is queued. Calls made after it has returned are ignored.
  void Close();

 private:
  struct Write {
    std::function<absl::Status()> apply;
    Done committed;  // May be empty.
  };
  struct Batch {
    std::vector<Write> writes;
    std::vector<std::function<void()>> reads;
  };

  void Enqueue(Write write) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Waits for work. Returns an empty batch when it is time to end.
  Batch NextBatch();
  void Work();

  const UniqueFd lock_;
  Database database_;  // For `thread_` alone.
  const uint64_t decisions_to_keep_;
  Mutex mutex_;
  Condition changed_;
  Batch queued_ ABSL_GUARDED_BY(mutex_);
  bool due_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_STORE_H_
