#include "server/leases/plan.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace devbroker::server {
namespace {

void Subtract(const Resources& taken, Resources& from) {
  std::erase_if(from.units,
                [&](uint32_t unit) { return std::ranges::binary_search(taken.units, unit); });
  from.memory -= taken.memory;
}

// The earlier parts stay in a plan that is refused or has to wait.
Plan PlaceInTurn(std::span<const Part> parts, std::span<const Device> devices,
                 std::vector<Resources> free, std::vector<Resources> expected) {
  Plan plan;
  for (const Part& part : parts) {
    Selection selection = Select(part, devices, expected);
    if (selection.device == nullptr) {
      plan.refusal = std::move(selection.refusal);
      plan.refusing_decision = std::move(selection.decision);
      break;
    }
    const Device& device = *selection.device;
    if (WhyNotNow(part, device, free[device.index])) {
      plan.awaited = &device;
      break;
    }
    Resources taken = Carve(part, device, free[device.index]);
    Subtract(taken, free[device.index]);
    Subtract(taken, expected[device.index]);
    plan.placements.push_back({&device, std::move(taken), std::move(selection.decision)});
  }
  return plan;
}

bool FitsAnIdleMachine(std::span<const Part> parts, std::span<const Device> devices) {
  std::vector<Resources> all;
  for (const Device& device : devices) all.push_back(AllOf(device));
  return PlaceInTurn(parts, devices, all, all).refusal.ok();
}

}  // namespace

Plan MakePlan(std::span<const Part> parts, std::span<const Device> devices,
              std::vector<Resources> free, std::vector<Resources> expected) {
  Plan plan = PlaceInTurn(parts, devices, std::move(free), std::move(expected));
  if (plan.refusal.ok() || parts.size() == 1) return plan;

  const bool fits = FitsAnIdleMachine(parts, devices);
  const std::string preface = absl::StrCat(fits ? "" : "The parts could never be served together. ",
                                           "Part ", plan.placements.size() + 1, " of ",
                                           parts.size(), ", with the earlier ones taken: ");
  plan.refusal =
      Error(fits ? reason::kDevicesBusy : reason::kNoDevice, preface, plan.refusal.message());
  plan.refusing_decision.explanation.insert(0, preface);
  return plan;
}

}  // namespace devbroker::server
