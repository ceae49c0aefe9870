// A cuda driver for machines with no GPU. Its two cards run their jobs on one of the host's cores,
// and it surveys them with the real driver's code.

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/cpu/device.h"
#include "backends/cpu/topology.h"
#include "backends/cuda/survey.h"
#include "backends/hal/driver.h"
#include "base/status_macros.h"

namespace devbroker::hal {
namespace {

absl::StatusOr<DeviceInfo> Describe(const std::string& hardware_id) {
  ASSIGN_OR_RETURN(const cpu::Topology topology, cpu::ReadTopology());
  DeviceInfo info = {
      .hardware_id = hardware_id,
      .name = "Stand-in GPU",
      .type = DeviceType::kGpu,
      .memory_bytes = uint64_t{4} << 30,
      .aspects = {"gpu"},
      .has_kernels = true,
      .compute_enforcement = Enforcement::kExclusive,
      .visibility = {"CUDA_VISIBLE_DEVICES", absl::StrCat("GPU-", hardware_id), {"/dev/null"}},
  };
  info.units.resize(4, {.cpus = {topology.cores.front().cpus.front()}});
  return info;
}

class StandIn final : public Driver {
 public:
  absl::StatusOr<Listing> List() override {
    Listing listing;
    for (const char* hardware_id : {"a0", "a1"}) {
      ASSIGN_OR_RETURN(listing.devices.emplace_back(), Describe(hardware_id));
    }
    return listing;
  }

  absl::StatusOr<std::unique_ptr<Device>> Open(const std::string& hardware_id) override {
    ASSIGN_OR_RETURN(DeviceInfo info, Describe(hardware_id));
    return cpu::MakeDevice(std::move(info));
  }

  Survey TakeSurvey() override { return cuda::SurveyWithNvml(); }
};

}  // namespace

std::unique_ptr<Driver> MakeDriver() { return std::make_unique<StandIn>(); }

}  // namespace devbroker::hal
