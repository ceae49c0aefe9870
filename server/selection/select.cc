#include "server/selection/select.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "base/error.h"

namespace devbroker::server {
namespace {

// A device that the selector accepts and that could serve the part if it were idle.
struct Contender {
  const Device* device = nullptr;
  int32_t score = 0;
  int32_t preference = 0;
  double leased = 0;  // The fraction of its units.
  bool serves_now = false;

  auto rank() const { return std::tie(score, preference, leased); }
};

// The first of the best.
const Contender* Best(const std::vector<Contender>& contenders) {
  return contenders.empty() ? nullptr
                            : &*std::ranges::max_element(contenders, {}, &Contender::rank);
}

std::string TieBreak(const Contender& winner, const std::vector<Contender>& contenders) {
  const Contender* rival = nullptr;
  for (const Contender& other : contenders) {
    if (&other != &winner && (rival == nullptr || other.rank() > rival->rank())) rival = &other;
  }
  if (rival == nullptr || rival->score != winner.score) return "";
  const char* cause = "it comes earlier in the inventory";
  if (rival->leased != winner.leased) cause = "more of it is leased, and placement packs";
  if (rival->preference != winner.preference) cause = "it has the higher preference";
  return absl::StrCat("It won a tie with ", rival->device->id, ": ", cause, ".");
}

// Rejects the other types of device, if one of them would win only because the best type is busy.
void ForbidFallback(hal::DeviceType best_type, std::vector<Contender>& serving,
                    Decision& decision) {
  if (serving.empty() || Best(serving)->device->info.type == best_type) return;
  const auto lesser = [&](const Contender& c) { return c.device->info.type != best_type; };
  for (const Contender& contender : serving) {
    if (!lesser(contender)) continue;
    decision.candidates[contender.device->index] = Rejected(
        contender.device->id,
        absl::StrCat("a ", hal::NameOf(best_type),
                     " could serve the request once it is free, and no fallback is allowed"));
  }
  std::erase_if(serving, lesser);
}

absl::Status Refusal(const Reason& reason, const Decision& decision) {
  std::string message = decision.explanation;
  for (const Candidate& candidate : decision.candidates) {
    absl::StrAppend(&message, " ", candidate.device, ": ", candidate.reason, ".");
  }
  return MakeError(reason, message);
}

}  // namespace

Selection Select(const Part& part, std::span<const Device> devices,
                 std::span<const Resources> free) {
  Selection selection{.decision = {.request = Describe(part)}};
  Decision& decision = selection.decision;
  std::vector<Contender> contenders;
  bool matched = false;
  for (const Device& device : devices) {
    Candidate& candidate = decision.candidates.emplace_back(Score(part.selector, device));
    if (candidate.score < 0) continue;
    matched = true;
    const Resources& its_free = free[device.index];
    std::optional<std::string> obstacle = WhyNever(part, device);
    if (!obstacle) {
      obstacle = WhyNotNow(part, device, its_free);
      const double leased = 1 - static_cast<double>(its_free.units.size()) / device.units();
      contenders.push_back({&device, candidate.score, PreferenceOf(device), leased, !obstacle});
    }
    if (obstacle) candidate = Rejected(device.id, *std::move(obstacle));
  }

  if (contenders.empty()) {
    decision.explanation =
        matched ? "No device could ever serve the request." : NoDeviceSentence(part.selector);
    selection.refusal = Refusal(reason::kNoDevice, decision);
    return selection;
  }
  const hal::DeviceType best_type = Best(contenders)->device->info.type;
  std::erase_if(contenders, [](const Contender& contender) { return !contender.serves_now; });
  if (!part.fallback) ForbidFallback(best_type, contenders, decision);

  if (const Contender* winner = Best(contenders)) {
    selection.device = winner->device;
    decision.selected = winner->device->id;
    decision.score = winner->score;
    decision.explanation = TieBreak(*winner, contenders);
  } else {
    decision.explanation = "No device can serve the request now.";
    selection.refusal = Refusal(reason::kDevicesBusy, decision);
  }
  return selection;
}

}  // namespace devbroker::server
