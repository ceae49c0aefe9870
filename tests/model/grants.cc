// Model: requests and loans, what they may be given, and what they must be.

#include <algorithm>
#include <bit>

#include "tests/model/model.h"

namespace devbroker::model {
namespace {

constexpr Millis kPatience = 10'000;  // For the units of ending leases, beyond a request's wait.
constexpr Millis kStoreRetry = 1000;

// What `wish` would take of `free`, if that is enough. Which units makes no difference.
std::optional<Holding> Take(const Wish& wish, const Holding& free, const Machine& machine) {
  const Units all = machine.UnitsOf(free.device);
  if (all == 0 || !wish.Accepts(free.device)) return std::nullopt;
  Units units = wish.exact != 0 ? wish.exact : all;
  if (wish.count > 0) {
    for (units = free.units; std::popcount(units) > wish.count;) units &= units - 1;
    if (std::popcount(units) < wish.count) return std::nullopt;
  }
  const uint64_t share = kDevices[free.device].memory * std::popcount(units) / std::popcount(all);
  const Holding taken{free.device, units, wish.memory.value_or(share)};
  if ((units & ~free.units) != 0 || taken.memory > free.memory) return std::nullopt;
  return taken;
}

bool Satisfies(const std::vector<Holding>& holdings, const Request& request,
               const Conditions& conditions) {
  if (holdings.size() != request.wishes.size()) return false;
  for (size_t i = 0; i < holdings.size(); ++i) {
    const Holding& held = holdings[i];
    if (!conditions.machine.Lists(held) || conditions.Closed(held.device)) return false;
    if (Take(request.wishes[i], held, conditions.machine) != held) return false;
    for (size_t earlier = 0; request.wishes[i].distinct && earlier < i; ++earlier) {
      if (Overlap(held.device, holdings[earlier].device)) return false;
    }
  }
  return true;
}

bool MayUse(const Wish& wish, char hardware) {
  for (int device = 0; device < kDeviceCount; ++device) {
    if (wish.Accepts(device) && kDevices[device].hardware == hardware) return true;
  }
  return false;
}

bool Compete(const Wish& a, const Wish& b) {
  return std::ranges::any_of(kDevices, [&](const Device& device) {
    return MayUse(a, device.hardware) && MayUse(b, device.hardware);
  });
}

// The memory that is left of the device, and of its root.
int64_t MemoryLeft(int device, const std::vector<Holding>& held) {
  const int root = kDevices[device].root;
  auto of_device = static_cast<int64_t>(kDevices[device].memory);
  auto of_root = static_cast<int64_t>(kDevices[root].memory);
  for (const Holding& other : held) {
    if (other.device == device) of_device -= static_cast<int64_t>(other.memory);
    if (kDevices[other.device].root == root) of_root -= static_cast<int64_t>(other.memory);
  }
  return std::min(of_device, of_root);
}

}  // namespace

void Model::Asked(Serial serial, const Request& request, bool settled) {
  const Rank rank{-request.priority, serial};
  const bool deserves = settled && request.request_id == 0 && Deserves(rank, request);
  if (deserves) Count("request that must be granted");
  line_[rank] = {request, now_, deserves, /*cancelled=*/false, commits_};
}

void Model::Cancelled(Serial serial) { InLine(serial)->second.cancelled = true; }

bool Model::Granted(Serial serial, const Id& id, uint64_t token,
                    const std::vector<Holding>& holdings) {
  const Rank rank = InLine(serial)->first;
  if (!leases_.contains(id)) CheckClaim(rank, holdings);
  const Waiter waiter = Leave(serial);
  const Request& request = waiter.request;
  if (const Lease* const earlier = Find(id)) {
    Require(request.request_id != 0 && request.request_id == earlier->request.request_id &&
                request.owner == earlier->request.owner,
            "a request is given another's lease");
    Require(!earlier->ended && holdings == earlier->holdings,
            "a repeat revives or changes a lease");
    Count("repeated request");
    return false;
  }

  Require(token > last_token_, "a reused token");
  last_token_ = token;
  CheckRequestId(request);
  std::vector<Holding> held = Held(/*with_loans=*/true);
  for (const Holding& holding : holdings) {
    CheckUnbooked(holding, held);
    held.push_back(holding);
  }
  const auto satisfies = [&](const Conditions& then) { return Satisfies(holdings, request, then); };
  const auto allows = [&](const Conditions& then) {
    return WithinQuota(request.owner, holdings, then);
  };
  Require(std::ranges::any_of(recent_, satisfies), "a grant is not what was asked, or is closed");
  Require(std::ranges::any_of(recent_, allows), "a grant is over its owner's quota");

  Lease& lease = leases_[id] = {.request = request,
                                .holdings = holdings,
                                .start = {std::max(waiter.arrival, last_commit_), now_},
                                .deadline = std::min(kNever, now_ + request.ttl),
                                .last_use = now_};
  for (const Holding& holding : holdings) {
    const auto lost = [&](const Conditions& then) { return then.machine.Lost(holding); };
    if (std::ranges::any_of(recent_, lost)) lease.excuses.insert(End::kDeviceGone);
    if (lost(conditions())) lease.fates.insert(End::kDeviceGone);
  }
  GatherExcuses();
  Count("grant");
  if (holdings.size() > 1) Count("grant of several parts");
  if (waiter.arrival < last_commit_) Count("grant after a wait");
  return true;
}

void Model::Refused(Serial serial, Refusal refusal) {
  const Waiter waiter = Leave(serial);
  const Request& request = waiter.request;
  Count(kRefusalNames[static_cast<size_t>(refusal)]);
  Require(!waiter.must_be_granted || refusal == Refusal::kDisk, "a request that fits is refused");
  if (refusal == Refusal::kBusy) {
    Require(now_ >= waiter.arrival + request.wait, "a request is refused before its wait is over");
  } else if (refusal == Refusal::kNoDevice && request.wishes.size() == 1) {
    for (int device = 0; device < kDeviceCount; ++device) {
      Require(!Take(request.wishes[0], Free(device, {}), conditions().machine),
              "a request that an idle device could serve is called hopeless");
    }
  } else if (refusal == Refusal::kQuota) {
    Require(conditions().quotas[request.owner] != Quota(), "an owner with no quota is over it");
  } else if (refusal == Refusal::kCancelled) {
    Require(waiter.cancelled, "a request is cancelled unasked");
  } else if (refusal == Refusal::kEnded) {
    Require(request.request_id != 0, "a new request is said to have ended");
  }
}

void Model::Lent(Serial serial, const Holding& loan) {
  Require(conditions().machine.Lists(loan) && !conditions().Closed(loan.device),
          "a device that is closed or gone is lent");
  CheckUnbooked(loan, Held(/*with_loans=*/true));
  loans_[serial] = loan;
  Count("loan");
}

void Model::Settled(const std::vector<Holding>& not_leased, size_t waiting_jobs) {
  const std::vector<Holding> held = Held(/*with_loans=*/false);
  for (const Holding& free : not_leased) {
    const Holding unheld = Free(free.device, held);
    Require((unheld.units & ~free.units) == 0 && unheld.memory <= free.memory,
            "units or memory are leaked");
  }
  bool some_ending = false;
  for (const auto& [id, lease] : leases_) {
    some_ending |= !lease.excuses.empty();
    if (lease.ended || now_ < last_failure_ + kStoreRetry) continue;
    Require(Due(lease, conditions(), lease.start.second).empty(), "a lease outlives its end");
    Require(lease.preemption == kNever || WaitsAbove(lease.request.priority),
            "a preemption goes on for nobody");
  }
  for (const auto& [rank, waiter] : line_) {
    // A repeat may wait for its lease's end to be stored.
    if (waiter.request.request_id != 0 && now_ < last_failure_ + kStoreRetry) continue;
    Require(!Deserves(rank, waiter.request), "a request that fits is left waiting");
    Require(now_ < waiter.arrival + waiter.request.wait + kPatience || !loans_.empty(),
            "a request stays in line past its wait");
  }
  Require(waiting_jobs == 0 || some_ending || !loans_.empty(), "a job waits for nothing");
}

std::map<Model::Rank, Model::Waiter>::iterator Model::InLine(Serial serial) {
  return std::ranges::find(line_, serial, [](const auto& place) { return place.first.second; });
}

Model::Waiter Model::Leave(Serial serial) {
  const auto place = InLine(serial);
  Waiter waiter = std::move(place->second);
  for (auto behind = line_.erase(place); behind != line_.end(); ++behind) {
    behind->second.last_followed = commits_;
  }
  return waiter;
}

std::vector<Holding> Model::Held(bool with_loans) const {
  std::vector<Holding> held;
  for (const auto& [id, lease] : leases_) {
    held.insert(held.end(), lease.holdings.begin(), lease.holdings.end());
  }
  if (!with_loans) return held;
  for (const auto& [serial, loan] : loans_) held.push_back(loan);
  return held;
}

Holding Model::Free(int device, const std::vector<Holding>& held) const {
  const Machine& machine = conditions().machine;
  Holding free{device, machine.UnitsOf(device), static_cast<uint64_t>(MemoryLeft(device, held))};
  for (const Holding& other : held) {
    if (kDevices[other.device].hardware != kDevices[device].hardware) continue;
    if (OtherView(device, other.device) || !machine.Lists(other)) return {device};
    free.units &= ~other.units;
  }
  return free;
}

void Model::CheckUnbooked(const Holding& holding, const std::vector<Holding>& held) {
  for (const Holding& other : held) {
    Require(!OtherView(holding.device, other.device), "a double grant, through two drivers");
    Require(!Overlap(holding.device, other.device) || (holding.units & other.units) == 0,
            "a double grant of a unit");
  }
  Require(static_cast<int64_t>(holding.memory) <= MemoryLeft(holding.device, held),
          "a double grant of memory");
}

void Model::CheckRequestId(const Request& request) {
  if (request.request_id == 0) return;
  const std::pair key(request.owner, request.request_id);
  for (const auto& [id, lease] : leases_) {
    Require(std::pair(lease.request.owner, lease.request.request_id) != key,
            "a request id has two leases");
  }
  Require(std::ranges::count(former_, key, &Former::request_key) == 0,
          "a request id is forgotten too soon");
}

// Which device a request claims is the lessor's choice, unless it names one and wants all of it.
void Model::CheckClaim(const Rank& rank, const std::vector<Holding>& holdings) {
  const auto& [head_rank, head] = *line_.begin();
  const Wish& wish = head.request.wishes[0];
  const bool led_throughout = head_rank < rank && head.last_followed + 1 < commits_;
  if (!led_throughout || head.request.request_id != 0) return;
  if (!wish.device || wish.count != 0 || wish.exact != 0) return;
  for (const Conditions& then : recent_) {
    if (then.Closed(*wish.device) || then.quotas[head.request.owner] != Quota()) return;
  }
  for (const Holding& held : holdings) {
    const bool takes_units =
        Overlap(held.device, *wish.device) && (held.units & kDevices[*wish.device].units) != 0;
    Require(!takes_units && !OtherView(held.device, *wish.device),
            "a later request takes what the head of the line has claimed");
  }
  Count("grant beside a claim");
}

bool Model::WithinQuota(int owner, const std::vector<Holding>& more,
                        const Conditions& conditions) const {
  Quota used{1, 0, 0};
  const auto add = [&](const std::vector<Holding>& holdings) {
    for (const Holding& held : holdings) {
      used.units += std::popcount(held.units);
      used.memory += held.memory;
    }
  };
  add(more);
  for (const auto& [id, lease] : leases_) {
    if (lease.ended || lease.request.owner != owner) continue;
    ++used.leases;
    add(lease.holdings);
  }
  const Quota& quota = conditions.quotas[owner];
  return used.leases <= quota.leases && used.units <= quota.units && used.memory <= quota.memory;
}

bool Model::Deserves(const Rank& rank, const Request& request) const {
  std::vector<Wish> rivals;
  for (auto ahead = line_.begin(); ahead != line_.end() && ahead->first < rank; ++ahead) {
    const std::vector<Wish>& wishes = ahead->second.request.wishes;
    rivals.insert(rivals.end(), wishes.begin(), wishes.end());
  }
  const std::vector<Holding> held = Held(/*with_loans=*/true);
  std::vector<Holding> taken;
  for (const Wish& wish : request.wishes) {
    if (std::ranges::any_of(rivals, [&](const Wish& rival) { return Compete(wish, rival); })) {
      return false;
    }
    rivals.push_back(wish);
    // Given a choice, the lessor may pick a device that is lent, or that the quota forbids.
    if (!wish.device && (!loans_.empty() || conditions().quotas[request.owner] != Quota())) {
      return false;
    }
    std::optional<Holding> found;
    for (int device = 0; device < kDeviceCount && !found; ++device) {
      if (!conditions().Closed(device))
        found = Take(wish, Free(device, held), conditions().machine);
    }
    if (!found) return false;
    taken.push_back(*found);
  }
  return WithinQuota(request.owner, taken, conditions());
}

}  // namespace devbroker::model
