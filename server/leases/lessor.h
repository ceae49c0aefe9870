#ifndef DEVBROKER_SERVER_LEASES_LESSOR_H_
#define DEVBROKER_SERVER_LEASES_LESSOR_H_

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/callback.h"
#include "base/deferred.h"
#include "base/mutex.h"
#include "server/clock/clock.h"
#include "server/leases/decision_log.h"
#include "server/leases/lease.h"
#include "server/leases/lease_table.h"
#include "server/leases/ledger.h"
#include "server/leases/plan.h"
#include "server/selection/trace.h"
#include "server/store/store.h"

namespace devbroker::server {

// What a job with no lease wants.
struct LoanRequest {
  std::string owner;
  Selector selector;
  uint64_t memory = 0;
  // The device of the job's previous loan. Getting it again is no new decision.
  const Device* previous = nullptr;
};

// All of a device that is not leased, lent to one job while it computes.
struct Loan {
  const Device* device = nullptr;
  Resources resources;
  uint64_t decision_id = 0;  // 0 if it is the previous device.
};

// Decides who has which units: grants, renews and ends leases, and lends what is left. It never
// waits for the disk or a driver with its lock held. Nobody hears of an end before it is on disk:
// until then the lease is shown as active, calls with a callback wait, and the others fail with
// LEASE_UNSETTLED. Thread-safe.
//
// lessor.cc has a lease's life after its grant; admission.cc has how requests get their units.
class Lessor {
 public:
  // Stops an ending lease's work and clears its memory, then calls `stopped`.
  using StopWork = std::function<void(const std::string& lease_id, const absl::Status& cause,
                                      std::function<void()> stopped)>;

  Lessor(const Inventory& inventory, Store& store, Clock& clock, uint64_t last_decision_id,
         size_t ended_to_keep, TraceLevel trace, StopWork stop_work);

  // Takes over an earlier daemon's leases. Each that is active gets a whole TTL, unless its units
  // are gone. Call it once, before anything else.
  void Restore(Recovered recovered);

  // Answers once the lease is on disk. A request that needs units of ending leases waits a few
  // seconds for them; one that needs borrowed units waits for the job.
  void Acquire(LeaseRequest request, Callback<Lease> granted);

  // These fail unless the lease is active, and the caller's own or the caller an admin.
  void Renew(const Caller& caller, const std::string& id, Callback<Lease> renewed);
  absl::StatusOr<Lease> GetActive(const Caller& caller, const std::string& id);
  // Answers when the lease has ended, or a second after its end is on disk if its work is slow to
  // stop.
  void End(const Caller& caller, const std::string& id, EndReason reason, Callback<Lease> ended);

  // Fails once a lease has begun to end. It calls nothing back, so the caller may hold a lock.
  absl::Status CheckActive(const std::string& id);
  // The same, but it waits to learn the cause.
  void ConfirmActive(const std::string& id, Done confirmed);

  // Finds anyone's lease, in any state.
  absl::StatusOr<Lease> Get(const std::string& id);
  // The active leases with fencing tokens above `after_token`, oldest first.
  std::vector<Lease> List(uint64_t after_token, size_t limit);

  // Lends a device to one job at a time, in order of arrival, and after any waiting lease request.
  // A device and its parts take turns; two parts of one device can be lent at once.
  using Ticket = uint64_t;
  Ticket Borrow(LoanRequest request, Callback<Loan> lent);
  // Answers a Borrow() with JOB_CANCELLED, if it is still waiting.
  void Withdraw(Ticket ticket);
  void Return(const Loan& loan);
  // Refuses what Borrow() would refuse now.
  absl::Status CheckLoan(const LoanRequest& request);

  // Decides and records what each part would get, up to the first that is refused. Takes nothing.
  std::vector<Decision> Preview(const std::string& owner, std::span<const Part> parts);

  // Decides and records which device `part` names, however busy it is and whatever the part's size.
  // Fails with NOT_IN_CONTEXT if there is a winner and it is not `member`, which may be null.
  absl::StatusOr<Decision> SelectInContext(const std::string& owner, Part part,
                                           const Device* member);

  // Decides and records which device a selector names, however busy it is.
  absl::StatusOr<const Device*> Resolve(const std::string& owner, const Selector& selector);

  // What no lease has, by Device::index.
  std::vector<Resources> NotLeased();

 private:
  struct Acquisition {
    LeaseRequest request;
    Callback<Lease> granted;
    Instant patience_ends;
    std::set<const Device*> awaited;  // Nothing that overlaps these is lent meanwhile.
  };
  struct Borrowing {
    LoanRequest request;
    Callback<Loan> lent;
    // While this is lent, nothing is decided again, and later jobs that overlap it wait too.
    const Device* awaited = nullptr;
  };

  // These return false if the request has to wait.
  bool TryAcquire(Acquisition& acquisition, Deferred& after) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool TryBorrow(Ticket ticket, Borrowing& borrowing, Deferred& after)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Whose loans must come back to a request that `device` can't serve yet.
  const Device& AwaitedFor(const Device& device) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Whether a lease request, or a job from before `ticket`, is in line for any of the device.
  bool IsWanted(const Device& device, Ticket ticket) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RetryWaiting(Deferred& after) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RetryAt(Instant due);
  void Grant(Acquisition& acquisition, std::vector<Placement> placements)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OnGrantStored(LeaseEntry& entry, const absl::Status& status);
  // Selects by what will be free once jobs and ending leases are done.
  Selection Choose(const Part& part) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::StatusOr<LeaseEntry*> FindEntry(const std::string& id)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<LeaseEntry*> FindOwn(const Caller& caller, const std::string& id)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Gives `error`, which tells of the end, once that is stored; or else the store's failure.
  static void ReportEnd(LeaseEntry& entry, absl::Status error, Done told, Deferred& after);
  Lease Snapshot(const LeaseEntry& entry) const;
  void Move(const LeaseEntry& entry, Use from, Use to) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  static void Answer(LeaseEntry& entry, const absl::StatusOr<Lease>& answer, Deferred& after);

  void Activate(LeaseEntry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WatchDeadline(LeaseEntry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ExpireIfDue(LeaseEntry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void BeginEnding(LeaseEntry& entry, EndReason reason) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StoreEnd(LeaseEntry& entry, LeaseEnd end);
  void FinishEndingIfReady(LeaseEntry& entry, Deferred& after)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Retire(LeaseEntry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // A timer can fire after its lease is forgotten, so these look the lease up again.
  void OnDeadline(const std::string& id);
  void OnSlowEnding(const std::string& id);
  // A lease stays in the table until both of these have succeeded.
  void OnEndStored(LeaseEntry& entry, LeaseEnd end, const absl::Status& status);
  void OnWorkStopped(LeaseEntry& entry);

  const Inventory& inventory_;
  Store& store_;
  Clock& clock_;
  const StopWork stop_work_;

  Mutex mutex_;
  Ledger ledger_ ABSL_GUARDED_BY(mutex_);
  LeaseTable table_ ABSL_GUARDED_BY(mutex_);
  DecisionLog decisions_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_fencing_token_ ABSL_GUARDED_BY(mutex_) = 0;
  std::list<Acquisition> acquisitions_ ABSL_GUARDED_BY(mutex_);
  std::map<Ticket, Borrowing> borrowings_ ABSL_GUARDED_BY(mutex_);
  Ticket last_ticket_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_LESSOR_H_
