#ifndef DEVBROKER_SERVER_LEASES_LESSOR_H_
#define DEVBROKER_SERVER_LEASES_LESSOR_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/callback.h"
#include "base/deferred.h"
#include "base/mutex.h"
#include "server/clock/clock.h"
#include "server/leases/audience.h"
#include "server/leases/decision_log.h"
#include "server/leases/heartbeat.h"
#include "server/leases/lease.h"
#include "server/leases/lease_table.h"
#include "server/leases/ledger.h"
#include "server/leases/occupancy.h"
#include "server/leases/plan.h"
#include "server/leases/policy.h"
#include "server/selection/select.h"
#include "server/store/store.h"

namespace devbroker::server {

// Decides who has which units: grants, renews and ends leases, and lends what is left. It never
// waits for the disk or a driver with its lock held. Nobody hears of an end before it is on disk:
// until then the lease is shown as active, calls with a callback wait, and the others fail with
// LEASE_UNSETTLED. Thread-safe.
//
// Each group of calls below has a source file of its own.
class Lessor {
 public:
  // Stops an ending lease's work and clears its memory, then calls `stopped`.
  using StopWork = std::function<void(const std::string& lease_id, const absl::Status& cause,
                                      std::function<void()> stopped)>;
  // Names a waiting request or a watcher, for Withdraw().
  using Ticket = uint64_t;

  struct Options {
    std::string boot_id;  // Differs after each start of the machine.
    uint64_t last_decision_id = 0;
    size_t ended_to_keep = 10'000;
    Policy policy;
  };

  Lessor(const Inventory& inventory, Store& store, Clock& clock, Options options,
         StopWork stop_work);

  // The latest that it has adopted.
  const Inventory& inventory() const { return *inventory_; }

  // A lease's life after its grant: lessor.cc.

  // These fail unless the lease is active, and the caller's own or the caller an admin.
  void Renew(const Caller& caller, const std::string& id, Callback<Lease> renewed);
  absl::StatusOr<Lease> GetActive(const Caller& caller, const std::string& id);
  absl::Status Authorize(const Caller& caller, const std::string& id);
  // Answers once the labels are on disk.
  void Relabel(const Caller& caller, const std::string& id, const LabelChange& change,
               Callback<Lease> changed);
  // Answers when the lease has ended, or a second after its end is on disk if its work is slow to
  // stop or it is occupied. To revoke an ending lease is to evict its occupants.
  void End(const Caller& caller, const std::string& id, EndReason reason, Callback<Lease> ended);

  // Fails once a lease has begun to end. It calls nothing back, so the caller may hold a lock.
  absl::Status CheckActive(const std::string& id);
  // The same, but it waits to learn the cause.
  void ConfirmActive(const std::string& id, Done confirmed);
  // Whether the lease is active or ending. This too calls nothing back.
  bool HasUnits(const std::string& id);

  // Finds anyone's lease, in any state.
  absl::StatusOr<Lease> Get(const std::string& id);
  // The active leases with fencing tokens above `after_token`, oldest first.
  std::vector<Lease> List(uint64_t after_token, size_t limit, const LeaseFilter& filter = {});

  // The line of requests: admission.cc.

  // Answers once the lease is on disk. Even with no `wait`, a request waits a few seconds for the
  // units of ending leases, and for borrowed ones until the job is done. `waiting` hears of each
  // change of its place, and may still do so just after the answer.
  Ticket Acquire(LeaseRequest request, Callback<Lease> granted,
                 std::function<void(const PlaceInLine&)> waiting = nullptr);
  // Answers an Acquire() or a Borrow() with JOB_CANCELLED if it is still waiting, and forgets a
  // watcher, which may yet hear of what has already happened.
  void Withdraw(Ticket ticket);
  // Decides and records what each part would get, up to the first that is refused. Takes nothing.
  std::vector<Decision> Preview(const std::string& owner, std::span<const Part> parts);
  // Those in line behind the first `after_position`, in order: everyone's or an owner's.
  std::vector<Waiter> Waiters(size_t after_position = 0, size_t limit = SIZE_MAX,
                              const std::optional<std::string>& owner = std::nullopt);

  // Jobs with no lease, and other choices that take nothing: lending.cc.

  // Lends a device to one job at a time, in order of arrival, and after any lease request that
  // waits for it. A device and its parts take turns; two parts of one device can be lent at once.
  Ticket Borrow(LoanRequest request, Callback<Loan> lent);
  void Return(const Loan& loan);
  // Refuses what Borrow() would refuse now.
  absl::Status CheckLoan(const LoanRequest& request);
  // Decides and records which device `part` names, however busy it is and whatever the part's size.
  // Fails with NOT_IN_CONTEXT if there is a winner and it is not `member`, which may be null.
  absl::StatusOr<Decision> SelectInContext(const std::string& owner, Part part,
                                           const Device* member);
  // Decides and records which device a selector names, however busy it is.
  absl::StatusOr<const Device*> Resolve(const std::string& owner, const Selector& selector);
  // What no lease has of each visible device. Nothing, if it is held through another driver.
  std::vector<std::pair<const Device*, Resources>> NotLeased();

  // Telling holders: notices.cc. Watchers are called many times, in order, until kEnded or an
  // error, and never inside another's call.

  // Tells first of the lease as it stands, then of its notices, or of its end. A lease that has had
  // `tied` watchers ends when the last of them is withdrawn.
  Ticket Watch(const Caller& caller, const std::string& id, bool tied,
               Callback<LeaseEvent> watcher);
  // Tells of a device's holders now, and whenever one has gone.
  Ticket WatchHolders(const std::string& device_id, Callback<Holders> watcher);
  // Tells the holders of a root device and of its parts of kDeviceFault or kDeviceRecovered.
  void Announce(const std::string& device_id, LeaseEvent::Kind kind, const std::string& message);
  // Gives the device's present holders notice, in place of any earlier drain's. Close it first.
  void Drain(const std::string& device_id, const std::string& message,
             std::optional<Instant> deadline);
  void CallOffDrain(const std::string& device_id);

  // Holders' own programs: occupation.cc.

  // Like Watch(), but the lease keeps its units until the ticket is withdrawn, and an error may
  // still follow kEnded. The first event waits for the disk. An ending lease's is kEnded.
  Ticket Occupy(const Caller& caller, const std::string& id, uint32_t pid,
                Callback<LeaseEvent> watcher);
  // With those that are expected back after a restart. Their leases may be ending.
  std::vector<Occupant> Occupants();

  // Changes to the daemon and the machine: upheaval.cc.

  // Takes over an earlier daemon's leases; call it once, before anything but SetClosures(). Each
  // gets a whole TTL, unless it has had one from a restart and not been renewed since. `stored` is
  // called once the disk has recorded that, or has failed to.
  void Restore(
      Recovered recovered, std::function<void()> stored = [] {});
  // Moves every lease to the devices of the same ids, and ends those whose units have gone. The
  // earlier inventories must stay alive.
  void Adopt(const Inventory& inventory);
  // Replaces the reasons, by device id, for which devices take no new lease or loan. Each also
  // closes the devices that overlap it, and with `whole_hardware` other drivers' views too.
  struct Closure {
    std::string device_id;
    std::string reason;  // Such as "it is cordoned: bad fan".
    bool whole_hardware = false;
  };
  void SetClosures(std::vector<Closure> closures);
  // A quota binds only new leases; a lifetime or an idle timeout binds all.
  void SetPolicy(Policy policy);
  // Answers every waiting request and watcher, now and later, with SHUTTING_DOWN. Leases that are
  // tied to watchers stay.
  void Dismiss();

 private:
  class Pass;  // One walk along the line.
  struct Acquisition {
    LeaseRequest request;
    Callback<Lease> granted;
    std::function<void(const PlaceInLine&)> waiting;
    Instant arrival;
    std::set<const Device*> awaited;  // Nothing that contends with these is lent meanwhile.
    std::string reason;               // What it waits for.
    uint32_t told_position = 0;
  };
  // Higher priorities first, then by arrival.
  using Rank = std::pair<int64_t, Ticket>;
  struct Borrowing {
    LoanRequest request;
    Callback<Loan> lent;
    // While this is lent, nothing is decided again, and later jobs that contend with it wait too.
    const Device* awaited = nullptr;
  };

#define LOCKED ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_)
  // lessor.cc
  absl::StatusOr<LeaseEntry*> FindEntry(const std::string& id) LOCKED;
  absl::StatusOr<LeaseEntry*> FindOwn(const Caller& caller, const std::string& id) LOCKED;
  // Null, having seen to `refused`, unless the lease is active and the caller may change it.
  LeaseEntry* FindOwnActive(const Caller& caller, const std::string& id,
                            const Callback<Lease>& refused, Deferred& after) LOCKED;
  // Gives `error`, which tells of the end, once that is stored; or else the store's failure.
  static void ReportEnd(LeaseEntry& entry, absl::Status error, Done told, Deferred& after);
  static void Answer(LeaseEntry& entry, const absl::StatusOr<Lease>& answer, Deferred& after);
  Lease Snapshot(const LeaseEntry& entry) const LOCKED;
  absl::Time WallTimeOf(Instant instant) const;
  void Move(const LeaseEntry& entry, Use from, Use to) LOCKED;
  // When and why the lease ends if nothing changes.
  std::optional<std::pair<Instant, EndReason>> Doom(const LeaseEntry& entry) const LOCKED;
  void WatchDeadline(LeaseEntry& entry) LOCKED;
  void ExpireIfDue(LeaseEntry& entry) LOCKED;
  void BeginEnding(LeaseEntry& entry, EndReason reason, std::optional<absl::Time> time = {}) LOCKED;
  void StoreEnd(LeaseEntry& entry, LeaseEnd end);
  void FinishEndingIfReady(LeaseEntry& entry, Deferred& after) LOCKED;
  void Retire(LeaseEntry& entry) LOCKED;
  // A timer can fire after its lease is forgotten, so these look the lease up again.
  void OnDeadline(const std::string& id);
  void OnSlowEnding(const std::string& id);
  // A lease stays in the table until both of these have succeeded.
  void OnEndStored(LeaseEntry& entry, LeaseEnd end, const absl::Status& status);
  void OnWorkStopped(LeaseEntry& entry);

  // admission.cc
  void RetryWaiting(Deferred& after) LOCKED;
  void Grant(Acquisition& acquisition, std::vector<Placement> placements) LOCKED;
  void OnGrantStored(LeaseEntry& entry, Instant arrival, const absl::Status& status);

  // lending.cc
  void RetryBorrowing(Deferred& after) LOCKED;
  // Returns false if the job has to wait.
  bool TryBorrow(Ticket ticket, Borrowing& borrowing, Deferred& after) LOCKED;
  // Whose loans must come back to a request that `device` can't serve yet.
  const Device& AwaitedFor(const Device& device) const LOCKED;
  // Whether a lease request, or a job from before `ticket`, is in line for any of the device.
  bool IsWanted(const Device& device, Ticket ticket) const LOCKED;
  // Selects by what will be free once jobs and ending leases are done.
  Selection Choose(const Part& part) const LOCKED;

  // notices.cc
  // Tells a new watcher of a lease as it stands, and of its notices.
  void Greet(const LeaseEntry& entry, const Callback<LeaseEvent>& watcher, Deferred& after) LOCKED;
  void GiveNotice(LeaseEntry& entry, const std::string& key, LeaseEntry::Notice notice,
                  Deferred& after) LOCKED;
  void CallOffNotice(LeaseEntry& entry, const std::string& key, Deferred& after) LOCKED;
  LeaseEvent EventOf(const LeaseEntry& entry, const LeaseEntry::Notice& notice) const LOCKED;
  LeaseEvent EndEventOf(const LeaseEntry& entry) const LOCKED;
  void TellEnd(const LeaseEntry& entry, Deferred& after) LOCKED;
  // `entry` has given up its units.
  void TellDeparture(const LeaseEntry& entry, Deferred& after) LOCKED;
  bool Holds(const LeaseEntry& entry, const std::string& device_id) const LOCKED;
  Holders HoldersOf(const std::string& device_id) const LOCKED;

  // occupation.cc
  // Works out what the entry's partitions mean for its program and for its neighbours.
  void Furnish(LeaseEntry& entry) LOCKED;
  void Welcome(Ticket ticket, Deferred& after) LOCKED;
  void ExpectOccupants(LeaseEntry& entry, const std::vector<uint32_t>& pids) LOCKED;
  void Evict(LeaseEntry& entry, Deferred& after) LOCKED;
  void OnOccupantGone(LeaseEntry& entry, Deferred& after) LOCKED;

  // upheaval.cc
  void RestoreEnded(LeaseEntry& entry) LOCKED;
  // Gives the entry its units in the ledger. Returns false if some are gone for good.
  bool Seat(LeaseEntry& entry, Use use) LOCKED;
  void ApplyClosures() LOCKED;
  void StoreTenure(const LeaseEntry& entry, std::shared_ptr<void> until_answered = nullptr) LOCKED;
#undef LOCKED

  Store& store_;
  Clock& clock_;
  const std::string boot_id_;
  const StopWork stop_work_;
  std::atomic<const Inventory*> inventory_;  // Changes only under the lock.
  Heartbeat heartbeat_{store_, clock_};

  Mutex mutex_;
  Policy policy_ ABSL_GUARDED_BY(mutex_);
  std::vector<Closure> closures_ ABSL_GUARDED_BY(mutex_);
  Ledger ledger_ ABSL_GUARDED_BY(mutex_);
  LeaseTable table_ ABSL_GUARDED_BY(mutex_);
  DecisionLog decisions_ ABSL_GUARDED_BY(mutex_);
  Audience audience_ ABSL_GUARDED_BY(mutex_);
  Occupancy occupancy_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_fencing_token_ ABSL_GUARDED_BY(mutex_) = 0;
  Ticket last_ticket_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<Rank, Acquisition> line_ ABSL_GUARDED_BY(mutex_);
  Clock::Timer line_timer_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> preempted_ ABSL_GUARDED_BY(mutex_);  // The leases that have such notice.
  std::map<Ticket, Borrowing> borrowings_ ABSL_GUARDED_BY(mutex_);
  std::map<Ticket, Loan> loans_ ABSL_GUARDED_BY(mutex_);  // Those that are in the ledger.
  absl::Status dismissed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_LESSOR_H_
