#ifndef DEVBROKER_SERVER_STORE_STORE_H_
#define DEVBROKER_SERVER_STORE_STORE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "base/callback.h"
#include "base/mutex.h"
#include "base/unique_fd.h"
#include "server/store/access_records.h"
#include "server/store/database.h"
#include "server/store/decision_reads.h"
#include "server/store/device_record.h"
#include "server/store/lease_record.h"
#include "server/store/retention.h"
#include "server/store/usage.h"
#include "server/store/write.h"

namespace devbroker::server {

class Committer;

// How soon to write again what must be stored, when the disk has refused it.
inline constexpr absl::Duration kStoreRetry = absl::Seconds(1);

// What an earlier daemon left.
struct Recovered {
  std::vector<LeaseRecord> leases;  // Ended ones come last, in the order that they ended.
  uint64_t last_fencing_token = 0;
  uint64_t last_decision_id = 0;
  std::vector<DeviceRecord> devices;
  absl::Time alive_time;  // As last given to NoteAlive().
  std::vector<TokenRecord> tokens;
};

// The daemon's durable state. One thread applies writes in order, and commits together all that
// arrive during the previous commit. Reads run between commits, in short steps, and give way to a
// write that is waited for. No call waits for the disk, and callbacks run on that thread, never
// inside the call, so callers may hold locks. Decisions must arrive in order of id. Thread-safe.
//
// A write that fails may still turn up after a crash, but never along with a later write.
class Store {
 public:
  // Creates `folder` if need be, and fails if another daemon is using it, with whatever file.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& folder,
                                                     absl::string_view file_name,
                                                     Retention retention, Recovered& recovered);

  Store(UniqueFd lock, std::unique_ptr<Committer> committer);
  ~Store();

  // Replaces the one listener, which is told when the disk starts to fail and when it works again,
  // and soon after this call if it is failing already. It must stay valid until Close().
  void OnHealthChange(std::function<void(bool writable)> listener);
  bool writable() const;

  // Stores a lease and its decisions, all or none.
  void Grant(LeaseRecord lease, std::vector<Decision> decisions, Done committed);
  void End(uint64_t fencing_token, LeaseEnd end, Done committed);
  void SetTenure(uint64_t fencing_token, Tenure tenure, Done committed);
  void SetLabels(uint64_t fencing_token, std::map<std::string, std::string> labels, Done committed);
  // If this fails, it is still tried with each later commit.
  void SetOccupants(uint64_t fencing_token, std::vector<uint32_t> pids, Done committed = nullptr);
  // Completes the device's partitions from before format version 3.
  void SetDeviceSize(std::string device, uint32_t units, hal::DeviceType type);
  // Records that the machine was running at `time`.
  void NoteAlive(absl::Time time);
  // Replaces what is stored of the device. A record that says nothing deletes it.
  void SetDevice(DeviceRecord device, Done committed);
  // Deletes an ended lease, but for its usage, with the next commit that is not of additions alone:
  // it would add half to a grant's pages.
  void Forget(uint64_t fencing_token);
  // Stores a decision that nothing waits for. It is dropped if the disk is far behind.
  void Record(Decision decision);
  void AddToken(TokenRecord token, Done committed);
  // If one of these two fails, it is still tried with each later commit.
  void DeleteTokens(std::vector<std::string> ids, Done committed = nullptr);
  void AddAdminAction(AdminAction action);

  // Takes one step of a read, and returns whether that was the last.
  using Read = std::function<bool()>;
  // Takes each step of a read, and so can time it. It drops the read by returning true instead.
  using Overseer = std::function<bool(const Read& step)>;

  // Newest first. Sees every earlier write.
  void FindDecisions(DecisionQuery query, Callback<std::vector<Decision>> found,
                     Overseer overseer = nullptr);
  // By owner, and then by device. Sees every earlier write.
  void FindUsage(UsageQuery query, Callback<std::vector<Usage>> found, Overseer overseer = nullptr);
  // Newest first. Sees every earlier write.
  void FindAdminActions(int64_t before_id, uint32_t limit, Callback<std::vector<AdminAction>> found,
                        Overseer overseer = nullptr);

  // The id of the newest decision, which may not be stored yet.
  uint64_t LastDecisionId();
  // Reads the stretch after `after_id`, as soon as a later decision is committed or lost.
  using Ticket = uint64_t;
  Ticket Follow(DecisionFilter filter, uint64_t after_id, Callback<Stretch> read);
  // Drops a Follow() unanswered, if it is still waiting for a decision.
  void Withdraw(Ticket ticket);
  // Answers every Follow(), now and later, with SHUTTING_DOWN.
  void DismissFollowers();

  // Finishes what is queued. Calls made after it has returned are ignored.
  void Close();

 private:
  struct Batch {
    std::vector<Write> writes;
    std::vector<Read> reads;
    size_t decision_bytes = 0;
    uint64_t dropped_decisions = 0;
    uint64_t last_decision_id = 0;
    bool awaited = false;  // Whether a write has a callback.
    std::optional<std::function<void(bool)>> health_listener;
  };
  struct Follower {
    uint64_t after_id = 0;
    Read read;
  };

  void Enqueue(Write write) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Enqueue(Read read, Overseer overseer = nullptr) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WakeFollowers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Stretch> NextStretch(const DecisionFilter& filter, uint64_t after_id);

  void Work();
  // Waits for work or a retry, unless a read is under way. Returns nothing when it is time to end.
  std::optional<Batch> NextBatch();
  void Commit(Batch& batch);
  void RunReads(std::chrono::steady_clock::duration allowance);

  const UniqueFd lock_;
  // These two are for `thread_` alone.
  const std::unique_ptr<Committer> committer_;
  std::deque<Read> reads_;

  Mutex mutex_;
  Condition changed_;
  Batch queued_ ABSL_GUARDED_BY(mutex_);
  std::vector<Write> deletions_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_decision_id_ ABSL_GUARDED_BY(mutex_);
  // Every decision up to this one is committed, or lost for good.
  uint64_t settled_id_ ABSL_GUARDED_BY(mutex_);
  std::map<Ticket, Follower> waiting_ ABSL_GUARDED_BY(mutex_);
  Ticket last_ticket_ ABSL_GUARDED_BY(mutex_) = 0;
  bool dismissed_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<bool> due_ = false;  // Changed under the lock, and also polled without it.
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_STORE_STORE_H_
