#include "server/leases/pass.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <tuple>
#include <utility>

#include "base/text.h"

// Clang can't see that a pass lives under its lessor's lock.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wthread-safety-analysis"
#endif

namespace devbroker::server {
namespace {

// How long, beyond its wait, a request waits for the units of ending leases.
constexpr absl::Duration kPatience = absl::Seconds(10);
// A request first claims one device for each part, so that the others stay in use. That device's
// holders might never leave, so after this long it claims every device that could serve it.
constexpr absl::Duration kLongWait = absl::Minutes(5);
constexpr absl::Duration kWorthTelling = absl::Seconds(1);
// Each change walks the whole line, at a cost for each part in it.
constexpr size_t kMaxWaiting = 1000;
constexpr size_t kMaxWaitingPartsPerOwner = 256;

Tenant TenantOf(const LeaseEntry& entry) {
  Tenant tenant;
  for (size_t i = 0; i < entry.devices.size(); ++i) {
    if (entry.devices[i] == nullptr) continue;
    tenant.emplace_back(entry.devices[i], &entry.record.partitions[i].resources);
  }
  return tenant;
}

const LeaseEntry::Notice* PreemptionOf(const LeaseEntry& entry) {
  const auto found = entry.notices.find(LeaseEntry::kPreemptionKey);
  return found == entry.notices.end() ? nullptr : &found->second;
}

bool ScoresAsWell(const Plan& plan, const Plan& other) {
  const auto score = [](const Placement& placement) { return placement.decision.score; };
  return std::ranges::equal(plan.placements, other.placements, std::greater_equal(), score, score);
}

// The decision of the last part, turned into a refusal for the sake of `rule`.
Decision Forbidden(Decision decision, const char* rule, const std::string& explanation) {
  for (Candidate& candidate : decision.candidates) {
    if (candidate.score < 0) continue;
    candidate = Rejected(candidate.device, absl::StrCat("the ", rule, " forbids it"));
  }
  decision.selected.clear();
  decision.score = kRejectedScore;
  decision.explanation = explanation;
  return decision;
}

}  // namespace

void Lessor::Pass::ServeAll() {
  std::map<Rank, Acquisition>& line = lessor_.line_;
  for (auto it = line.begin(); it != line.end();) {
    it = Serve(it->second) ? line.erase(it) : std::next(it);
  }
  for (const std::string& id : std::exchange(lessor_.preempted_, victims_)) {
    LeaseEntry* spared = victims_.contains(id) ? nullptr : lessor_.table_.Find(id);
    if (spared != nullptr) lessor_.CallOffNotice(*spared, LeaseEntry::kPreemptionKey, after_);
  }
  lessor_.clock_.Cancel(lessor_.line_timer_);
  if (!wake_) return;
  lessor_.line_timer_ = lessor_.clock_.RunAt(*wake_, [&lessor = lessor_] {
    Deferred after;
    const MutexLock lock(lessor.mutex_);
    lessor.RetryWaiting(after);
  });
}

Ledger Lessor::Pass::Unclaimed() {
  for (const auto& [rank, acquisition] : lessor_.line_) {
    if (acquisition.request.priority < 0) break;
    ++staying_;
    if (!Judge(acquisition).over_quota) Claim(acquisition);
  }
  return view();
}

bool Lessor::Pass::Serve(Acquisition& acquisition) {
  if (Repeat(acquisition)) return true;
  const Instant gives_up = After(acquisition.arrival, acquisition.request.wait);
  Verdict verdict = Judge(acquisition);
  Plan& plan = verdict.plan;
  acquisition.awaited.clear();
  // A retry may find its first attempt still in line. The two want one lease between them.
  const std::pair id(acquisition.request.owner, acquisition.request.request_id);
  const bool repeats = !id.second.empty() && staying_ids_.contains(id);

  if (!plan.refusal && plan.awaited.empty()) {
    for (const Placement& placement : plan.placements) {
      if (claims_) claims_->Reserve(*placement.device, placement.resources, placement.stance);
    }
    lessor_.Grant(acquisition, std::move(plan.placements));
    holdings_.erase(id.first);
    if (repeats) wake_ = now_;  // The first attempt has yet to find this lease.
    return true;
  }
  size_t& own_parts = parts_staying_[id.first];
  const size_t parts = acquisition.request.parts.size();
  const bool full = staying_ >= kMaxWaiting || own_parts + parts > kMaxWaitingPartsPerOwner;
  if (plan.refusal && (verdict.hopeless || now_ >= gives_up || full)) {
    Refuse(acquisition, std::move(verdict));
    return true;
  }

  ++staying_;
  own_parts += parts;
  staying_ids_.insert(id);
  WakeAt(gives_up);
  WakeAt(After(acquisition.arrival, kPatience));
  WakeAt(After(gives_up, kPatience));
  WakeAt(After(acquisition.arrival, kLongWait));
  // One owner's excess must not hold back everyone else.
  const bool has_claim = !verdict.over_quota && !repeats;
  const size_t victims = has_claim && plan.refusal ? Preempt(acquisition) : 0;
  if (has_claim && victims == 0) Claim(acquisition);
  if (!plan.refusal) {
    for (const Device* device : plan.awaited) {
      acquisition.awaited.insert(&lessor_.AwaitedFor(*device));
    }
    // Jobs that took turns on its devices could keep them from ever being free at once.
    for (const Placement& placement : plan.placements) acquisition.awaited.insert(placement.device);
    std::string reason =
        absl::StrCat("It fits once the ending leases or the jobs with no lease have left ",
                     plan.awaited.front()->id, ".");
    // As a rule they leave in a moment, which is not worth telling. A program can take hours.
    if (const Instant slow = After(acquisition.arrival, kWorthTelling); now_ < slow) {
      if (acquisition.waiting) WakeAt(slow);
      acquisition.reason = std::move(reason);
    } else {
      TellPlace(acquisition, {.request = plan.placements.front().decision.request,
                              .explanation = std::move(reason)});
    }
    return false;
  }
  if (victims > 0) {
    absl::StrAppend(&plan.refusing_decision.explanation, " It is preempting ",
                    Plural(victims, "lease"), ".");
  }
  TellPlace(acquisition, std::move(plan.refusing_decision));
  return false;
}

bool Lessor::Pass::Repeat(Acquisition& acquisition) {
  const LeaseRequest& request = acquisition.request;
  LeaseEntry* earlier = lessor_.table_.FindRequest(request.owner, request.request_id);
  if (earlier == nullptr) return false;
  // The claims were made on a ledger in which this lease was active, so they stay on the safe side.
  lessor_.ExpireIfDue(*earlier);
  if (earlier->phase == LeaseEntry::Phase::kGranting) {
    earlier->waiters.push_back(std::move(acquisition.granted));
  } else if (const std::optional<LeaseEnd>& end = earlier->record.end) {
    constexpr const char* kAdvice = "this request id is that lease's, so use a new request id";
    ReportEnd(*earlier, EndedError(earlier->record.id, *end, kAdvice),
              std::move(acquisition.granted), after_);
  } else {
    after_.Call(std::move(acquisition.granted), lessor_.Snapshot(*earlier));
  }
  return true;
}

Plan Lessor::Pass::Place(const Acquisition& acquisition) const {
  const LeaseRequest& request = acquisition.request;
  const auto without_ending = [&] { return MakePlan(request.parts, view(), {Use::kBorrowed}); };
  if (now_ >= After(acquisition.arrival, request.wait + kPatience)) return without_ending();
  Plan plan = MakePlan(request.parts, view(), {Use::kBorrowed, Use::kEnding});
  if (plan.awaited.empty()) return plan;
  // An ending lease waits for its driver. With free units elsewhere, a request does so only for a
  // better device, and only for a while.
  Plan prompt = without_ending();
  const bool may_be_choosy = now_ < After(acquisition.arrival, kPatience);
  if (prompt.refusal || (may_be_choosy && !ScoresAsWell(prompt, plan))) return plan;
  return prompt;
}

Lessor::Pass::Verdict Lessor::Pass::Judge(const Acquisition& acquisition) {
  const LeaseRequest& request = acquisition.request;
  Verdict verdict{Place(acquisition)};
  Plan& plan = verdict.plan;
  verdict.hopeless = plan.refusal && plan.refusal->name == reason::kNoDevice.name;
  if (plan.refusal && !verdict.hopeless && claims_) {
    absl::StrAppend(&plan.refusing_decision.explanation,
                    " What earlier requests in line have claimed does not count as free.");
  }
  if (const uint64_t most = lessor_.policy_.max_leases_per_owner;
      !plan.refusal && lessor_.table_.LiveOf(request.owner).size() >= most) {
    const std::string why = absl::StrCat("One owner can have at most ", Plural(most, "lease"),
                                         " (the daemon's limits.leases); release one.");
    return {{reason::kLimitExceeded, Forbidden(plan.placements.back().decision, "limit", why)},
            /*over_quota=*/true,
            /*hopeless=*/true};
  }
  const Quota& quota = lessor_.policy_.QuotaOf(request.owner);
  if (verdict.hopeless || quota == Quota()) return verdict;

  const std::vector<Placement> placements =
      plan.refusal ? MakePlan(request.parts, view().Idle()).placements : plan.placements;
  if (placements.empty()) return verdict;
  if (const auto excess = FindExcess(quota, HoldingsOf(request.owner), placements)) {
    const std::string why =
        absl::StrCat("The request is over its owner's quota: it ", excess->reason,
                     excess->lasting ? "." : "; release a lease, or wait.");
    return {{reason::kQuotaExceeded, Forbidden(placements.back().decision, "quota", why)},
            /*over_quota=*/true,
            /*hopeless=*/excess->lasting};
  }
  return verdict;
}

void Lessor::Pass::Claim(const Acquisition& acquisition) {
  const bool long_wait = now_ >= After(acquisition.arrival, kLongWait);
  StakeClaim(acquisition.request.parts, long_wait ? Reach::kEveryDevice : Reach::kNearestDevice,
             absl::StrCat("it is kept for request ", staying_, " in line"), claims());
}

size_t Lessor::Pass::Preempt(const Acquisition& acquisition) {
  const LeaseRequest& request = acquisition.request;
  const Instant fresh_deadline = After(now_, lessor_.policy_.preemption_grace);
  std::vector<LeaseEntry*> entries = Preemptible(request.priority);
  // No lease is ended for a request that will have left by then.
  std::erase_if(entries, [&](const LeaseEntry* entry) {
    const LeaseEntry::Notice* notice = PreemptionOf(*entry);
    return (notice != nullptr ? *notice->deadline : fresh_deadline) >=
           After(acquisition.arrival, request.wait);
  });
  if (entries.empty()) return 0;
  std::vector<Tenant> tenants;
  tenants.reserve(entries.size());
  for (const LeaseEntry* entry : entries) tenants.push_back(TenantOf(*entry));
  const std::optional<Preemption> preemption = PlanPreemption(request.parts, tenants, view());
  if (!preemption || FindExcess(lessor_.policy_.QuotaOf(request.owner), HoldingsOf(request.owner),
                                preemption->placements)) {
    return 0;
  }

  for (const size_t victim : preemption->victims) {
    LeaseEntry& entry = *entries[victim];
    victims_.insert(entry.record.id);
    if (PreemptionOf(entry) != nullptr) continue;
    lessor_.GiveNotice(entry, LeaseEntry::kPreemptionKey,
                       {EndReason::kPreempted,
                        absl::StrCat("a request of ", Quote(request.owner), ", with priority ",
                                     request.priority, ", needs its units"),
                        fresh_deadline},
                       after_);
  }
  for (const Placement& placement : preemption->placements) {
    const auto in_the_way = [&](size_t victim) {
      return std::ranges::any_of(tenants[victim], [&](const auto& partition) {
        return &partition.first->root() == &placement.device->root() ||
               Contend(*partition.first, *placement.device);
      });
    };
    if (std::ranges::any_of(preemption->victims, in_the_way)) {
      claims().Withhold(*placement.device,
                        absl::StrCat("it is being cleared for request ", staying_, " in line"));
    } else {
      claims().Reserve(*placement.device, placement.resources, placement.stance);
    }
  }
  return preemption->victims.size();
}

// In the order that they are spared: any with no notice yet, the higher priority, then the older.
std::vector<LeaseEntry*> Lessor::Pass::Preemptible(int32_t below_priority) {
  std::vector<LeaseEntry*> entries;
  for (LeaseEntry* entry : lessor_.table_.preemptible()) {
    if (entry->phase == LeaseEntry::Phase::kActive && entry->record.priority < below_priority) {
      entries.push_back(entry);
    }
  }
  std::ranges::sort(entries, {}, [](const LeaseEntry* entry) {
    return std::tuple(PreemptionOf(*entry) != nullptr, -int64_t{entry->record.priority},
                      entry->record.fencing_token);
  });
  return entries;
}

void Lessor::Pass::TellPlace(Acquisition& acquisition, Decision decision) {
  std::string reason = RefusalMessage(decision);
  const bool is_news = reason != acquisition.reason || staying_ != acquisition.told_position;
  acquisition.reason = std::move(reason);
  acquisition.told_position = staying_;
  if (!acquisition.waiting || !is_news) return;
  lessor_.decisions_.Date(acquisition.request.owner, Purpose::kLease, decision);
  lessor_.audience_.Post(
      std::bind_front(acquisition.waiting, PlaceInLine{staying_, std::move(decision)}), after_);
}

void Lessor::Pass::Refuse(Acquisition& acquisition, Verdict verdict) {
  const LeaseRequest& request = acquisition.request;
  Decision& decision = verdict.plan.refusing_decision;
  Reason reason = *verdict.plan.refusal;
  if (!verdict.hopeless && now_ < After(acquisition.arrival, request.wait)) {
    reason = reason::kLimitExceeded;
    decision.explanation.insert(
        0, staying_ >= kMaxWaiting
               ? absl::StrCat("The line is full, at ", kMaxWaiting, ". ")
               : absl::StrCat("One owner can have at most ", kMaxWaitingPartsPerOwner,
                              " parts waiting in line. "));
  } else if (!verdict.hopeless && request.wait > absl::ZeroDuration()) {
    decision.explanation.insert(
        0, absl::StrCat("The wait of ", absl::FormatDuration(request.wait), " is over. "));
  }
  if (!verdict.hopeless && !verdict.over_quota &&
      request.wait <= lessor_.policy_.preemption_grace && !Preemptible(request.priority).empty()) {
    absl::StrAppend(&decision.explanation, " To preempt, a request must wait for over ",
                    absl::FormatDuration(lessor_.policy_.preemption_grace), ".");
  }
  after_.Call(std::move(acquisition.granted),
              lessor_.decisions_.Refuse(request.owner, Purpose::kLease, decision, reason));
}

void Lessor::Pass::WakeAt(Instant due) {
  if (due > now_) wake_ = std::min(due, wake_.value_or(due));
}

Holdings& Lessor::Pass::HoldingsOf(const std::string& owner) {
  const auto [found, added] = holdings_.try_emplace(owner);
  Holdings& held = found->second;
  if (!added) return held;
  for (const auto& [token, entry] : lessor_.table_.LiveOf(owner)) {
    if (entry->end_stored) continue;
    ++held.leases;
    for (size_t i = 0; i < entry->devices.size(); ++i) {
      const Resources& resources = entry->record.partitions[i].resources;
      if (entry->devices[i] != nullptr) {
        held.Add(*entry->devices[i], resources);
      } else {  // Its driver has failed, so its type is unknown.
        held.in_all.units += resources.units.size();
        held.in_all.memory += resources.memory;
      }
    }
  }
  return held;
}

const Ledger& Lessor::Pass::view() const { return claims_ ? *claims_ : lessor_.ledger_; }

Ledger& Lessor::Pass::claims() { return claims_ ? *claims_ : claims_.emplace(lessor_.ledger_); }

}  // namespace devbroker::server
