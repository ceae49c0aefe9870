#ifndef DEVBROKER_TESTS_MODEL_MODEL_H_
#define DEVBROKER_TESTS_MODEL_MODEL_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/model/world.h"

namespace devbroker::model {

enum class End : uint8_t {
  kReleased,
  kExpired,
  kRevoked,
  kDeviceGone,
  kRebooted,
  kPreempted,
  kIdle,
  kLifetimeReached,
  kDisconnected,
  kDrained,
};
inline constexpr std::array<std::string_view, 10> kEndNames = {
    "end: released",  "end: expired", "end: revoked",  "end: device gone",  "end: rebooted",
    "end: preempted", "end: idle",    "end: lifetime", "end: disconnected", "end: drained"};

enum class Refusal : uint8_t { kBusy, kNoDevice, kQuota, kCancelled, kEnded, kDisk, kStopping };
inline constexpr std::array<std::string_view, 7> kRefusalNames = {
    "refusal: busy",        "refusal: no device", "refusal: quota",   "refusal: cancelled",
    "refusal: ended lease", "refusal: disk",      "refusal: stopping"};

// How many ended leases the lessor is told to remember.
inline constexpr size_t kEndedToKeep = 32;

// Hears what clients ask and what they are told, and says when that breaks a promise of
// docs/leases.md. It predicts no choice: any lawful grant will do.
//
// A grant or an end is decided some time before the commit that makes it known. So a grant must be
// lawful under some conditions since the last commit, and an end's reason must have been true at
// some time since the lease was last known to be active.
class Model {
 public:
  using Serial = uint64_t;  // Of a request or a job, in order of arrival.
  using Id = std::string;

  // The first one, or nothing.
  const std::string& violation() const { return violation_; }
  void Require(bool holds, std::string_view promise);
  void Count(std::string_view event) { ++counts_[event]; }
  const std::map<std::string_view, uint64_t>& counts() const { return counts_; }

  Millis now() const { return now_; }
  const Conditions& conditions() const { return recent_.back(); }

  // Time, the disk and leases: model.cc.
  void Pass(Millis time);
  void Change(const Conditions& conditions);
  void Committed(bool failed);
  // `deadline` is the one that the lessor has announced.
  void Renewed(const Id& id, Millis deadline);
  void RefusedAsEnded(const Id& id);
  void Relabelled(const Id& id, const std::string& label);
  void SetBusy(const Id& id, bool busy);
  void Noticed(const Id& id, Millis preemption, Millis drain);
  void AskedToEnd(const Id& id, End reason);
  void Ended(const Id& id, End reason);
  void Stopped(const Id& id);
  // Restored() follows for each lease that the new daemon lists, and then Resumed().
  void Restarted(bool rebooted, const Conditions& conditions);
  void Restored(const Id& id, const std::vector<Holding>& holdings, Millis deadline,
                const std::string& label);
  void Resumed();

  // Requests and loans: grants.cc. `settled` says that every earlier grant has been answered.
  void Asked(Serial serial, const Request& request, bool settled);
  void Cancelled(Serial serial);
  // Returns whether the lease is a new one.
  bool Granted(Serial serial, const Id& id, uint64_t token, const std::vector<Holding>& holdings);
  void Refused(Serial serial, Refusal refusal);
  void Lent(Serial serial, const Holding& loan);
  void Returned(Serial serial) { loans_.erase(serial); }
  // Every timer that is due has run, and every write is committed.
  void Settled(const std::vector<Holding>& not_leased, size_t waiting_jobs);

  bool empty() const { return leases_.empty() && line_.empty() && loans_.empty(); }

 private:
  struct Lease {
    Request request;
    std::vector<Holding> holdings;
    std::string label;
    std::pair<Millis, Millis> start;  // The earliest and the latest that it can be.
    Millis deadline = kNever;
    Millis last_use = 0;  // kNever while it is busy.
    Millis preemption = kNever;
    Millis drain = kNever;
    // The ends of a restart's TTL that the disk may hold; kNever stands for none.
    std::set<Millis> graces = {kNever};
    std::optional<Millis> coming_grace;  // What the next commit makes of those.
    bool in_grace = false;
    bool outlived_boot = false;
    bool listed = true;
    std::set<End> fates;    // Causes that can't be taken back.
    std::set<End> excuses;  // Causes that may have ended it.
    // It keeps its units until both of these are true.
    bool ended = false;
    bool stopped = false;
  };
  struct Waiter {
    Request request;
    Millis arrival = 0;
    bool must_be_granted = false;
    bool cancelled = false;
    uint64_t last_followed = 0;  // The commit before which one ahead of it last left the line.
  };
  using Rank = std::pair<int, Serial>;
  struct Former {
    Id id;
    std::pair<int, uint64_t> request_key;
  };

  // model.cc
  Lease* Find(const Id& id);
  std::set<End> Due(const Lease& lease, const Conditions& conditions, Millis start) const;
  void GatherExcuses();
  void ForgetIfOver(const Id& id);
  bool WaitsAbove(int priority) const;

  // grants.cc
  std::map<Rank, Waiter>::iterator InLine(Serial serial);
  Waiter Leave(Serial serial);
  std::vector<Holding> Held(bool with_loans) const;
  Holding Free(int device, const std::vector<Holding>& held) const;
  void CheckUnbooked(const Holding& holding, const std::vector<Holding>& held);
  void CheckRequestId(const Request& request);
  void CheckClaim(const Rank& rank, const std::vector<Holding>& holdings);
  bool WithinQuota(int owner, const std::vector<Holding>& more, const Conditions& conditions) const;
  // Whether the request surely fits, in hardware that nobody ahead of it wants.
  bool Deserves(const Rank& rank, const Request& request) const;

  std::string violation_;
  std::map<std::string_view, uint64_t> counts_;
  Millis now_ = 0;
  Millis last_commit_ = 0;
  Millis last_failure_ = -kNever;
  uint64_t commits_ = 0;
  std::vector<Conditions> recent_ = {Conditions()};  // Since the last commit.
  uint64_t last_token_ = 0;
  std::map<Id, Lease> leases_;  // Those that have units.
  std::deque<Former> former_;   // The latest that this daemon has ended, and must remember.
  std::map<Rank, Waiter> line_;
  std::map<Serial, Holding> loans_;
};

}  // namespace devbroker::model

#endif  // DEVBROKER_TESTS_MODEL_MODEL_H_
