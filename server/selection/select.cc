#include "server/selection/select.h"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/text.h"
#include "server/selection/isolation.h"

namespace devbroker::server {
namespace {

// Less than any difference that a selector makes, so nearness decides only among equals.
constexpr int32_t kNearPoints = 25;

// Scores are ranked exactly, and recorded in 32 bits.
int32_t Capped(int64_t points) {
  using Limits = std::numeric_limits<int32_t>;
  return static_cast<int32_t>(std::clamp<int64_t>(points, Limits::min(), Limits::max()));
}

// A device that can serve the part now, or could at another time.
struct Contender {
  const Device* device = nullptr;
  int32_t preference = 0;
  int64_t idle_score = 0;
  bool serves_now = false;
  int64_t score = 0;
  bool of_first_type = false;  // Placement alone never moves a request to another type.
  double placement = 0;        // The policy favours the higher.

  auto rank() const { return std::tie(score, preference, of_first_type, placement); }
  auto idle_rank() const { return std::tie(idle_score, preference); }
};

// Judges the devices for one part, one at a time.
class Judge {
 public:
  explicit Judge(const Part& part) : part_(part) {
    for (const auto& condition : part.custom.conditions) needs_.push_back(Describe(condition));
    for (const auto& weight : part.custom.weights) term_names_.push_back(Describe(weight));
  }

  // Fills in `candidate`. Gives nothing for a device that could never serve.
  std::optional<Contender> Assess(const Device& device, Supply supply, Candidate& candidate) {
    std::optional<std::string> why = WhyRejected(part_.selector, device);
    some_matched_ |= !why;
    if (!why) why = WhyRejected(part_.aspects, device);
    if (!why) why = WhyOthers(device);
    if (!why) why = WhyUnsuited(device);
    if (why) {
      candidate.reason = *std::move(why);
      return std::nullopt;
    }

    auto [free, bar] = supply(device);
    // Like a busy device, it keeps the request from falling back to another type.
    if (std::ranges::binary_search(part_.avoided, device.index)) {
      bar = "an earlier part has it, and this one needs a distinct device";
    }
    const Amount amount{static_cast<uint32_t>(free.units.size()), free.memory};
    std::optional<Obstacle> obstacle = FindUnmetCondition(device, amount);
    if (!obstacle || !obstacle->lasting) {
      std::optional<Obstacle> shortfall = FindShortfall(part_, device, free);
      if (shortfall && shortfall->lasting) some_too_small_ = true;
      if (shortfall && (!obstacle || shortfall->lasting)) obstacle = std::move(shortfall);
    }
    if (!bar.empty() && !(obstacle && obstacle->lasting) &&
        !std::holds_alternative<NoUnits>(part_.size)) {
      obstacle = {std::move(bar)};
    }
    if (obstacle) candidate.reason = std::move(obstacle->reason);
    if (obstacle && obstacle->lasting) return std::nullopt;

    const int32_t base = ScoreOf(part_.selector, device);
    Contender contender{&device, PreferenceOf(device), base + IdlePoints(device)};
    if (!obstacle) {
      contender.score =
          Score(base, device, amount, NearEnough(part_, device, free).has_value(), candidate);
      contender.serves_now = contender.score >= 0;
      const double free_share = static_cast<double>(amount.units) / device.units();
      contender.placement = part_.placement == PlacementPolicy::kSpread ? free_share : -free_share;
      // As in SYCL, what a selector means within a context does not depend on others' leases.
      const auto* none = std::get_if<NoUnits>(&part_.size);
      if (none != nullptr && none->aim == NoUnits::Aim::kFindInContext) contender.placement = 0;
    }
    if (!contender.serves_now && contender.idle_score < 0) return std::nullopt;
    return contender;
  }

  // Whether a device that the part accepts has been rejected for what it can give.
  bool some_too_small() const { return some_too_small_; }
  // Whether the selector by itself has accepted a device.
  bool some_matched() const { return some_matched_; }

 private:
  std::optional<std::string> WhyOthers(const Device& device) {
    if (device.for_kubernetes == part_.for_kubernetes || part_.allow_closed ||
        std::holds_alternative<NoUnits>(part_.size)) {
      return std::nullopt;
    }
    some_too_small_ = true;
    return device.for_kubernetes ? "it belongs to Kubernetes" : "it belongs to direct clients";
  }

  std::optional<std::string> WhyUnsuited(const Device& device) {
    const auto lack = [](const char* what, hal::Enforcement needed, hal::Enforcement has) {
      return absl::StrCat("needs ", hal::NameOf(needed), " ", what, " isolation, has ",
                          hal::NameOf(has));
    };
    const auto [compute, memory] = part_.minimum_isolation;
    if (std::max(compute, memory) == hal::Enforcement::kAdvisory) return std::nullopt;
    const Isolation has = IsolationOf(part_.use, device, TakesWhole(part_, device));
    std::optional<std::string> why;
    if (has.compute < compute) {
      why = lack("compute", compute, has.compute);
    } else if (has.memory < memory) {
      why = lack("memory", memory, has.memory);
    }
    if (why && part_.use == LeaseUse::kProgram) *why += " for a program";
    some_too_small_ |= why.has_value();
    return why;
  }

  // A lasting cause comes before a passing one.
  std::optional<Obstacle> FindUnmetCondition(const Device& device, Amount free) const {
    std::optional<Obstacle> obstacle;
    for (size_t i = 0; i < needs_.size(); ++i) {
      const DeviceCondition& condition = part_.custom.conditions[i];
      if (Meets(condition, device, free)) continue;
      const bool lasting = !CouldMeet(condition, device);
      if (obstacle && !lasting) continue;
      obstacle = {
          absl::StrCat("needs ", needs_[i], ", has ", DescribeActual(condition, device, free)),
          lasting};
      if (lasting) break;
    }
    return obstacle;
  }

  int64_t IdlePoints(const Device& device) const {
    int64_t points = 0;
    for (const DeviceWeight& weight : part_.custom.weights) {
      points += PointsOf(weight, device, {device.units(), device.leasable_memory}).value_or(0);
    }
    return points;
  }

  int64_t Score(int32_t base, const Device& device, Amount free, bool near,
                Candidate& candidate) const {
    constexpr size_t kMaxSelectorTerms = 3;
    candidate.terms.reserve(kMaxSelectorTerms + term_names_.size());
    AppendTerms(part_.selector, device, candidate.terms);
    int64_t score = base;
    if (near) {
      candidate.terms.push_back({"near", kNearPoints});
      score += kNearPoints;
    }
    for (size_t i = 0; i < term_names_.size(); ++i) {
      if (const std::optional<int64_t> points = PointsOf(part_.custom.weights[i], device, free)) {
        candidate.terms.push_back({term_names_[i], Capped(*points)});
        score += *points;
      }
    }
    candidate.score = Capped(score);
    if (score < 0) candidate.reason = absl::StrCat("needs a score of 0 or more, has ", score);
    return score;
  }

  const Part& part_;
  std::vector<std::string> needs_;       // For each condition.
  std::vector<std::string> term_names_;  // For each weight.
  bool some_too_small_ = false;
  bool some_matched_ = false;
};

// The first of the best.
const Contender* Best(const std::vector<Contender>& contenders) {
  return contenders.empty() ? nullptr
                            : &*std::ranges::max_element(contenders, {}, &Contender::rank);
}

const char* CauseOfWin(const Contender& winner, const Contender& rival, PlacementPolicy policy) {
  if (winner.score != rival.score) return "its score is higher before it is capped";
  if (winner.preference != rival.preference) return "it has the higher preference";
  if (winner.placement == rival.placement) return "it comes earlier in the inventory";
  if (winner.of_first_type != rival.of_first_type) return "its type would win on an idle machine";
  return policy == PlacementPolicy::kPack ? "more of it is leased, and placement packs"
                                          : "less of it is leased, and placement spreads";
}

std::string TieBreak(const Contender& winner, const std::vector<Contender>& contenders,
                     PlacementPolicy policy) {
  const Contender* rival = nullptr;
  for (const Contender& other : contenders) {
    if (&other != &winner && (rival == nullptr || other.rank() > rival->rank())) rival = &other;
  }
  if (rival == nullptr || Capped(rival->score) != Capped(winner.score)) return "";
  return absl::StrCat("It won a tie with ", rival->device->id, ": ",
                      CauseOfWin(winner, *rival, policy), ".");
}

// Rejects the other types of device, if one of them would win only because `busy` is busy.
void ForbidFallback(const Selector& selector, const Device& busy, std::vector<Contender>& serving,
                    Decision& decision) {
  const auto is_fallback = [&](const Contender& contender) {
    return contender.device->info.type != busy.info.type && !Pins(selector, *contender.device);
  };
  if (serving.empty() || !is_fallback(*Best(serving))) return;
  const std::string reason =
      absl::StrCat("the ", hal::NameOf(busy.info.type), " ", busy.id,
                   " could serve the request once it is free, and no fallback is allowed");
  for (const Contender& contender : serving) {
    if (!is_fallback(contender)) continue;
    decision.candidates[contender.device->index] = Rejected(contender.device->id, reason);
  }
  std::erase_if(serving, is_fallback);
}

// The devices that were rejected for one reason.
struct Cause {
  absl::string_view reason;
  std::string first_devices;
  size_t devices = 0;
};

constexpr size_t kNamedPerCause = 4;

std::vector<Cause> CausesOf(const Decision& decision) {
  std::vector<Cause> causes;
  absl::flat_hash_map<absl::string_view, size_t> places;
  for (const Candidate& candidate : decision.candidates) {
    if (candidate.score >= 0) continue;
    const auto [place, is_new] = places.try_emplace(candidate.reason, causes.size());
    if (is_new) causes.push_back({candidate.reason});
    Cause& cause = causes[place->second];
    if (++cause.devices <= kNamedPerCause) {
      absl::StrAppend(&cause.first_devices, is_new ? "" : ", ", candidate.device);
    }
  }
  return causes;
}

}  // namespace

Part Reread(Part part, std::span<const Device> devices) {
  auto* filter = std::get_if<FilterSelector>(&part.selector);
  if (filter != nullptr && filter->devices.data() != devices.data()) {
    filter->matches = Match(filter->filters, devices);
    filter->devices = devices;
  }
  return part;
}

Selection Select(const Part& part, std::span<const Device> devices, Supply supply) {
  if (const auto* filter = std::get_if<FilterSelector>(&part.selector);
      filter != nullptr && filter->devices.data() != devices.data()) {
    return Select(Reread(part, devices), devices, supply);
  }
  Selection selection{.decision = {.request = Describe(part)}};
  Decision& decision = selection.decision;
  decision.candidates.reserve(devices.size());
  Judge judge(part);
  std::optional<Contender> idle_best;
  std::vector<Contender> serving;
  serving.reserve(devices.size());
  for (const Device& device : devices) {
    Candidate& candidate = decision.candidates.emplace_back();
    candidate.device = device.id;
    const std::optional<Contender> contender = judge.Assess(device, supply, candidate);
    if (!contender) continue;
    if (!idle_best || contender->idle_rank() > idle_best->idle_rank()) idle_best = contender;
    if (contender->serves_now) serving.push_back(*contender);
  }

  if (!idle_best) {
    selection.refusal = reason::kNoDevice;
    decision.explanation =
        judge.some_too_small()
            ? "No device could ever serve the request."
            : NoDeviceSentence(judge.some_matched() ? Selector() : part.selector);
    return selection;
  }
  for (Contender& contender : serving) {
    contender.of_first_type =
        !part.fallback && contender.device->info.type == idle_best->device->info.type;
  }
  if (!idle_best->serves_now && !part.fallback && !std::holds_alternative<NoUnits>(part.size)) {
    ForbidFallback(part.selector, *idle_best->device, serving, decision);
  }
  if (const Contender* winner = Best(serving)) {
    selection.device = winner->device;
    decision.selected = winner->device->id;
    decision.score = Capped(winner->score);
    decision.explanation = TieBreak(*winner, serving, part.placement);
  } else {
    selection.refusal = reason::kDevicesBusy;
    decision.explanation = "No device can serve the request now.";
  }
  return selection;
}

std::string RefusalMessage(const Decision& decision) {
  // With the last sentence, this stays within what proto/status.h sends whole.
  constexpr size_t kMaxBytes = 1400;
  std::string message = decision.explanation;
  bool whole = true;
  for (const Cause& cause : CausesOf(decision)) {
    const size_t named = std::min(cause.devices, kNamedPerCause);
    const std::string sentence = absl::StrCat(
        " ", cause.first_devices,
        named < cause.devices ? absl::StrCat(" and ", cause.devices - named, " more") : "", ": ",
        cause.reason, ".");
    const bool fits = message.size() + sentence.size() <= kMaxBytes;
    whole = whole && fits && named == cause.devices;
    if (!fits) break;
    message += sentence;
  }
  if (!whole && decision.id != 0) {
    absl::StrAppend(&message, " Decision ", decision.id, " has the cause for each of the ",
                    Plural(decision.candidates.size(), "device"), ".");
  }
  return message;
}

}  // namespace devbroker::server
