#include "backends/cpu/device.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/cpu/context.h"
#include "base/error.h"
#include "base/status_macros.h"

namespace devbroker::cpu {
namespace {

class Device final : public hal::Device {
 public:
  explicit Device(hal::DeviceInfo info) : info_(std::move(info)) {}

  const hal::DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::unique_ptr<hal::Context>> CreateContext(
      const std::vector<hal::UnitSet>& members) override {
    std::vector<CpuList> cpus;
    for (const hal::UnitSet& units : members) {
      ASSIGN_OR_RETURN(cpus.emplace_back(), CpusOf(info_, units));
    }
    return MakeContext(std::move(cpus));
  }

 private:
  const hal::DeviceInfo info_;
};

}  // namespace

absl::StatusOr<CpuList> CpusOf(const hal::DeviceInfo& info, const hal::UnitSet& units) {
  if (units.empty()) return Error(reason::kDriverError, "a context's member needs a unit");
  size_t most_siblings = 0;
  for (const uint32_t unit : units) {
    if (unit >= info.units.size()) {
      return Error(reason::kDriverError, "the CPU has no unit ", unit, "; it has ",
                   info.units.size(), " within the daemon's cpuset");
    }
    most_siblings = std::max(most_siblings, info.units[unit].cpus.size());
  }
  CpuList cpus;
  for (size_t sibling = 0; sibling < most_siblings; ++sibling) {
    for (const uint32_t unit : units) {
      if (sibling < info.units[unit].cpus.size()) cpus.push_back(info.units[unit].cpus[sibling]);
    }
  }
  return cpus;
}

std::unique_ptr<hal::Device> MakeDevice(hal::DeviceInfo info) {
  return std::make_unique<Device>(std::move(info));
}

}  // namespace devbroker::cpu
