#include "server/leases/plan.h"

#include <utility>

#include "server/selection/supply.h"

namespace devbroker::server {
namespace {

Plan PlaceInTurn(std::span<const Part> parts, Ledger ledger, std::initializer_list<Use> passing) {
  const auto expected = [&](const Device& device) { return ledger.Free(device, passing); };
  Plan plan;
  for (const Part& part : parts) {
    Selection selection = Select(part, ledger.visible(), expected);
    if (selection.device == nullptr) {
      plan.refusal = selection.refusal;
      plan.refusing_decision = std::move(selection.decision);
      break;
    }
    const Device& device = *selection.device;
    const Resources free = ledger.Free(device);
    if (FindShortfall(part, device, free)) {
      plan.awaited = &device;
      break;
    }
    Resources taken = Carve(part, device, free);
    ledger.Move(device, taken, Use::kFree, Use::kLeased);
    plan.placements.push_back({&device, std::move(taken), std::move(selection.decision)});
  }
  return plan;
}

}  // namespace

Plan MakePlan(std::span<const Part> parts, const Ledger& ledger,
              std::initializer_list<Use> passing) {
  Plan plan = PlaceInTurn(parts, ledger, passing);
  if (!plan.refusal || parts.size() == 1) return plan;

  const bool fits_when_idle =
      !PlaceInTurn(parts, ledger.Freeing({Use::kLeased, Use::kEnding, Use::kBorrowed}), {}).refusal;
  plan.refusal = fits_when_idle ? reason::kDevicesBusy : reason::kNoDevice;
  plan.refusing_decision.explanation.insert(
      0, absl::StrCat(fits_when_idle ? "" : "The parts could never be served together. ", "Part ",
                      plan.placements.size() + 1, " of ", parts.size(),
                      ", with the earlier ones taken: "));
  return plan;
}

}  // namespace devbroker::server
