#ifndef DEVBROKER_SERVER_LEASES_PASS_H_
#define DEVBROKER_SERVER_LEASES_PASS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/leases/lessor.h"
#include "server/leases/quota.h"

namespace devbroker::server {

// One walk along the line, from its head. Each request is served if it can be with what the earlier
// ones have not claimed; else it is refused, or stays and stakes a claim of its own. Claims and
// preemptions are worked out afresh on every walk, so a request that leaves takes them with it.
// The lessor's lock is held for as long as this lives.
class Lessor::Pass {
 public:
  Pass(Lessor& lessor, Deferred& after)
      : lessor_(lessor), after_(after), now_(lessor.clock_.Now()) {}

  void ServeAll();

  // The ledger as a new request of priority 0 would find it. Changes nothing.
  Ledger Unclaimed();

 private:
  // What a request's plan comes to, once its owner's quota is counted.
  struct Verdict {
    Plan plan;
    bool over_quota = false;
    bool hopeless = false;
  };

  // Returns whether the request leaves the line.
  bool Serve(Acquisition& acquisition);
  // If the request id has a lease already, answers with that.
  bool Repeat(Acquisition& acquisition);
  Plan Place(const Acquisition& acquisition) const;
  Verdict Judge(const Acquisition& acquisition);
  void Claim(const Acquisition& acquisition);
  // Gives notice to the leases that have to make room, if some can. Returns how many.
  size_t Preempt(const Acquisition& acquisition);
  std::vector<LeaseEntry*> Preemptible(int32_t below_priority);
  void TellPlace(Acquisition& acquisition, Decision decision);
  void Refuse(Acquisition& acquisition, Verdict verdict);
  void WakeAt(Instant due);

  Holdings& HoldingsOf(const std::string& owner);
  const Ledger& view() const;
  Ledger& claims();

  Lessor& lessor_;
  Deferred& after_;
  const Instant now_;
  uint32_t staying_ = 0;  // How many requests so far stay in line.
  std::set<std::pair<std::string, std::string>> staying_ids_;  // Their owners and request ids.
  std::map<std::string, size_t> parts_staying_;                // By owner.
  std::optional<Ledger> claims_;
  std::map<std::string, Holdings> holdings_;  // By owner, as far as they have been needed.
  std::set<std::string> victims_;
  std::optional<Instant> wake_;
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_LEASES_PASS_H_
